// Has a released Chainloom write the databases of format-1/. See the README there.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, constants } from "node:zlib";
import { until, writeFiles } from "../support/cli.js";
import { createDatabase } from "../support/database.js";
import { serveChain } from "../support/rpc-server.js";
import { createChain, projectFiles, SCHEMAS, transfersOf } from "./project.js";

const [releasedCli, output] = process.argv.slice(2);
const servers = await Promise.all([1, 137].map((chainId) => serveChain(createChain(chainId))));
const folder = writeFiles(projectFiles({ 1: servers[0].url, 137: servers[1].url }));
const database = await createDatabase();

for (const env of [{}, database.env]) {
  for (const [schema, { file, chainIds }] of Object.entries(SCHEMAS)) {
    const args = [releasedCli, "start", "--no-build", "--port=0", "-f", file, `--db-schema=${schema}`];
    const child = spawn(process.execPath, args, { cwd: folder, env });
    let log = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text));
    const count = chainIds.flatMap((chainId) => transfersOf(createChain(chainId))).length;
    await until(async () => {
      const answer = await fetch(`${/API is at (http:[\w/.:]+)/.exec(log)?.[1]}/?query={transfers{totalCount}}`);
      return (await answer.json()).data.transfers.totalCount === count;
    }).finally(() => child.kill("SIGINT") && console.log(log));
    await once(child, "close");
  }
}

function save(name: string, program: string, args: string[]) {
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 9 };
  writeFileSync(
    join(output, name),
    brotliCompressSync(execFileSync(program, args, { maxBuffer: 2 ** 28 }), { params }),
  );
}
const { host, port, user, database: name } = database.target.config;
save("postgres.sql.br", "pg_dump", ["--inserts", "--no-owner", `postgres://${user}:postgres@${host}:${port}/${name}`]);
save("embedded.tar.br", "tar", [
  "-c",
  "--owner=0",
  "--group=0",
  "--sort=name",
  "--exclude=cache",
  "-C",
  folder,
  ".chainloom",
]);
await Promise.all([database.drop(), ...servers.map((server) => server.close())]);
