// A throwaway PostgreSQL cluster on loopback.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

export async function freePort(): Promise<number> {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** The folder of the server's programs: `POSTGRES_BIN`, else on `PATH`, else where Debian keeps them. */
export function postgresPrograms(): string | undefined {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [process.env.POSTGRES_BIN ?? [], process.env.PATH?.split(delimiter) ?? []].flat();
  return [...folders, ...versions.map((version) => join(debian, version, "bin"))].find((folder) =>
    ["initdb", "pg_ctl", "pg_basebackup"].every((program) => existsSync(join(folder, program))),
  );
}

/** `durable: false` skips fsync, which only a crash of the machine would need. */
export async function startPostgresServer({ durable = false, settings = [] as string[] } = {}) {
  const programs = postgresPrograms();
  if (!programs) throw new Error("PostgreSQL's server programs are not installed.");
  const folder = mkdtempSync(join(tmpdir(), "chainloom-pg-"));
  chmodSync(folder, 0o777);
  // PostgreSQL refuses to run as root.
  const asUser = process.getuid?.() === 0 ? ["runuser", "-u", "postgres", "--"] : [];
  function run(program: string, ...args: string[]): void {
    const [command, ...rest] = [...asUser, join(programs ?? "", program), ...args];
    execFileSync(command, rest, { cwd: folder, stdio: "ignore" });
  }
  const port = await freePort();
  const options = [
    `-p ${port} -k ${folder} -h 127.0.0.1`,
    ...(durable ? [] : ["-F"]),
    ...settings.map((s) => `-c ${s}`),
  ];
  const start = () => run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", options.join(" "), "start");
  const halt = (mode = "immediate") => run("pg_ctl", "-D", "data", "-m", mode, "-w", "stop");
  run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync");
  start();
  return {
    port,
    folder,
    run,
    start,
    halt,
    remove() {
      if (existsSync(join(folder, "data/postmaster.pid"))) halt();
      rmSync(folder, { recursive: true });
    },
  };
}
