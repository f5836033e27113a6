// Runs the contenders' commands, each in a process group of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";

const PAGES_PER_MB = 256;
const QUIET = { DO_NOT_TRACK: "1", NO_UPDATE_NOTIFIER: "1", TZ: "UTC" };

/** A script that Node runs. */
export interface Command {
  args: string[];
  cwd: string;
  env?: Record<string, string>;
}

export class Process {
  readonly #child: ChildProcess;
  readonly #exit: Promise<unknown>;
  readonly #name: string;

  /** It inherits none of the shell's settings, so it cannot find a database other than the run's. */
  constructor({ args, cwd, env }: Command, log: number) {
    const { PATH, HOME } = process.env;
    this.#name = args.join(" ");
    this.#child = spawn(process.execPath, args, {
      cwd,
      env: { PATH, HOME, ...QUIET, ...env },
      detached: true,
      stdio: ["ignore", log, log],
    });
    this.#exit = once(this.#child, "exit");
  }

  get running(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  get group(): number {
    return Number(this.#child.pid);
  }

  async succeeds(): Promise<void> {
    await this.#exit;
    if (this.#child.exitCode !== 0) throw new Error(`This command failed: ${this.#name}`);
  }

  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (this.running) process.kill(-this.group, signal);
    const insist = setTimeout(() => this.stop(), 10_000);
    await this.#exit;
    clearTimeout(insist);
  }
}

/** The resident memory of these processes and their children. */
export function residentMb(processes: Process[]): number {
  const groups = new Set(processes.map(({ group }) => group));
  let pages = 0;
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      if (groups.has(Number(fields[2]))) pages += Number(fields[21]);
    } catch {
      // It ended meanwhile.
    }
  }
  return pages / PAGES_PER_MB;
}
