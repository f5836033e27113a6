import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { launch, manifest, startChain, sumOf, writeProject } from "../service/support.js";
import { createDatabase } from "../support/database.js";
import { postgresPrograms, startPostgresServer } from "../support/postgres-server.js";

test.skipIf(!postgresPrograms())(
  "a node waits for a replica's promotion, and redoes the commits it lacks",
  async () => {
    const server = await startPostgresServer();
    onTestFinished(server.remove);
    const database = await createDatabase(server.port);
    const { chain, endpoint } = await startChain();
    const node = launch(
      ["node", "--db-schema=app", "--port=0"],
      writeProject({ "project.yaml": manifest({ endpoint }) }),
      database.env,
    );
    const caughtUp = () =>
      node.until(async () => (await database.rows("select height::int from app._chains"))[0].height === chain.head);
    await caughtUp();
    server.run(
      "pg_basebackup",
      "-h",
      "127.0.0.1",
      "-p",
      `${server.port}`,
      "-U",
      "postgres",
      "-D",
      "replica",
      "-c",
      "fast",
      "-N",
    );
    chain.mine(10);
    await caughtUp();

    // The primary's address now leads to the replica.
    server.halt();
    const path = (name: string) => join(server.folder, name);
    renameSync(path("data"), path("lost"));
    renameSync(path("replica"), path("data"));
    writeFileSync(path("data/standby.signal"), "");
    server.start();
    await node.until(() => node.output().includes("read-only"));
    server.run("pg_ctl", "-D", "data", "promote");

    await caughtUp();
    const sums =
      "select (select sum(value) from app.transfers) as sent, (select sum(received) from app.accounts) as received";
    const total = String(sumOf(chain.transfers()));
    expect(await database.rows(sums)).toEqual([{ sent: total, received: total }]);
  },
);
