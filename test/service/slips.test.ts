// What operators mistype, and databases that are not a plain server.
import { once } from "node:events";
import { createConnection, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/database/connection.js";
import { until } from "../support/cli.js";
import { hasPostgres } from "../support/database.js";
import { pgbouncer, startPooler } from "../support/pooler.js";
import { deploy, launch, manifest, startChain } from "./support.js";

const toBlock30 = async () =>
  deploy({ "project.yaml": manifest({ ...(await startChain()), sources: [{ endBlock: 30 }] }) });

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  test("a mistyped flag or a dry run destroys nothing, in the database that .env names", async () => {
    const app = await toBlock30();
    app.write({
      ".env": Object.entries(app.env)
        .map(([name, value]) => `${name}=${value}\r\n`)
        .join(""),
    });
    const run = (line: string, env = {}) => launch([...line.split(" "), "--db-schema=app"], app.folder, env).ended();
    expect((await run("node --port=0 --workers=4 --made-up")).output).toContain(`(database \\"${app.env.DB_DATABASE}`);
    for (const [line, status, said, env] of [
      ["reindex --wipe --db-shema=x", 1, "no setting --db-shema, so it did nothing. Did you mean --db-schema?"],
      ["force-clean --name=x", 1, "no setting --name"],
      ["force-clean", 1, "no setting SUBQL_NODE_DB_SHEMA", { SUBQL_NODE_DB_SHEMA: "x" }],
      ["node --schema=x", 1, "Did you mean --db-schema?"],
      ["force-clean --dry-run --multi-chain --batch-size=30", 0, "transfers, with 60 rows, would be dropped"],
      ["reindex --wipe --dry-run", 0, "transfers, with 60 rows, would have 0"],
      [
        "reindex --targetHeight=10 --dry-run",
        0,
        "at block 30, would stand at block 10\n  transfers, with 60 rows, would have 20",
      ],
      ["status", 1, "127.0.0.1:1 ", { DB_HOST: "127.0.0.1", DB_PORT: "1" }],
    ]) {
      expect(await run(line, env)).toEqual({ status, output: expect.stringContaining(said) });
    }
    expect([await app.count("transfers"), await app.height()]).toEqual([60, 30]);
  });

  test.skipIf(!pgbouncer).each([
    ["transaction", 1],
    ["transaction\nserver_round_robin = 1", 1],
    ["session", 0],
  ])("a node behind a pooler in mode %j exits with %i", async (mode, status) => {
    const app = await toBlock30();
    const { port, child } = await startPooler(app.target.config, `pool_mode = ${mode}`);
    onTestFinished(() => void child.kill());
    await until(async () =>
      (await connect({ kind: "postgres", config: { ...app.target.config, port } })).close().then(() => true),
    );
    const ended = await app.command(["node", "--port=0"], { DB_PORT: String(port) }).ended();
    expect(ended).toEqual({
      status,
      output: expect.stringContaining(status ? "pooler in transaction mode" : "is ready"),
    });
    expect(await app.hasSchema()).toBe(!status);
  });

  test("a node waits out a proxy that reports a sleeping server as an internal error", async () => {
    const app = await toBlock30();
    const fields = Buffer.from("SERROR\0CXX000\0MCouldn't connect to compute node\0\0");
    const refusal = Buffer.concat([Buffer.from([0x45, 0, 0, 0, fields.length + 4]), fields]);
    let connections = 0;
    const proxy = createServer((socket) => {
      socket.on("error", () => {});
      // The first connection, and one of the first writer's.
      if ([1, 5].includes(++connections)) socket.once("data", () => socket.end(refusal));
      else socket.pipe(createConnection(app.target.config.port, "127.0.0.1").on("error", () => {})).pipe(socket);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void proxy.close());
    const { status, output } = await app
      .command(["node", "--port=0"], { DB_PORT: String(proxy.address().port) })
      .ended();
    expect([status, await app.count("transfers")], output).toEqual([0, 60]);
    expect(output).toContain("compute node");
  });
});
