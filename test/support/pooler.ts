import { spawn } from "node:child_process";
import { chmodSync } from "node:fs";
import { writeFiles } from "./cli.js";
import { freePort } from "./postgres-server.js";
import { findProgram } from "./programs.js";

export const pgbouncer = findProgram("pgbouncer", "connection poolers");

/** By default in transaction mode, with two server connections, which makes clients share them. */
export async function startPooler(
  { host, port, database },
  settings = "pool_mode = transaction\ndefault_pool_size = 2",
) {
  const listenPort = await freePort();
  const folder = writeFiles({
    "pooler.ini": `[databases]\n${database} = host=${host} port=${port} user=postgres password=postgres\n
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${listenPort}\nunix_socket_dir =\nauth_type = any\n${settings}\n`,
  });
  chmodSync(folder, 0o755);
  const asUser = process.getuid?.() === 0 ? ["-u", "nobody"] : [];
  return { port: listenPort, child: spawn(pgbouncer, [...asUser, "pooler.ini"], { cwd: folder, stdio: "ignore" }) };
}
