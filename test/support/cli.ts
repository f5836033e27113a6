// Runs the built command, as a user would.
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const repositoryRoot = fileURLToPath(new URL("../..", import.meta.url));
export const cliFile = join(repositoryRoot, "dist/cli/main.js");

/** Writes `files` (path to text) into `folder`, or into a new one that lasts until the run ends. */
export function writeFiles(files: Record<string, string>, folder = mkdtempSync(join(tmpdir(), "chainloom-test-"))) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

export function startCli(args: string[], { cwd = repositoryRoot, env = {} as Record<string, string> } = {}) {
  const child = spawn(process.execPath, [cliFile, ...args], { cwd, env: { PATH: process.env.PATH, ...env } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));
  const exited = new Promise<number | null>((resolve) => child.on("close", resolve));
  return {
    child,
    exited,
    output: () => output,
    stop(signal: NodeJS.Signals = "SIGKILL") {
      child.kill(signal);
      return exited;
    },
  };
}

export async function runCli(...args: Parameters<typeof startCli>) {
  const running = startCli(...args);
  return { status: await running.exited, output: running.output() };
}

/** Polls until `check` gives something truthy. A throw counts as "not yet", and is reported if time runs out. */
export async function until<Result>(check: () => Result | Promise<Result>, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (let cause: unknown; ; await sleep(25)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${check}`, { cause });
  }
}
