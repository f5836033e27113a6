import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/database/connection.js";
import { LimitingSetting } from "../../src/database/limiting-setting.js";
import { until } from "../support/cli.js";
import { hasPostgres } from "../support/database.js";
import { startPostgresServer } from "../support/postgres-server.js";
import { bundle, deploy, manifest, startChain } from "./support.js";

const SLOW_COMMITS = `
  create function app.slow() returns trigger language plpgsql as 'begin perform pg_sleep(1); return null; end';
  create trigger slow after insert on app.transfers execute function app.slow()`;

test.skipIf(!hasPostgres).each([
  {
    slow: "handlers",
    first: "for (const at = Date.now(); Date.now() - at < 20; );",
    says: /time: handlers \d+% \(handleTransfer 100%\)/,
  },
  {
    slow: "endpoints",
    server: { latencyMs: 100, maxRange: 20 },
    first: "log.transaction.from",
    says: /time: endpoints/,
  },
  { slow: "commits", server: { latencyMs: 30, maxRange: 20 }, sql: SLOW_COMMITS, says: /time: database/ },
])("status names slow $slow as what a backfill waits for", async ({ first, server, sql, says }) => {
  const { endpoint } = await startChain({ head: 200_000 }, server);
  const app = await deploy({ "project.yaml": manifest({ endpoint }), "dist/index.js": bundle({ first }) });
  const node = app.node();
  await node.until(app.hasSchema);
  for (const statement of sql?.split(";\n") ?? []) await app.rows(statement);
  await node.until(async () => says.test((await app.command(["status"]).ended()).output));
});

test.skipIf(!hasPostgres)("the setting that holds PostgreSQL back is named, with its value", async () => {
  const settings = [
    "synchronous_standby_names=absent",
    "synchronous_commit=local",
    "max_wal_size=32MB",
    "min_wal_size=32MB",
  ];
  const server = await startPostgresServer({ settings });
  onTestFinished(server.remove);
  const target = { kind: "postgres" as const, config: { host: "127.0.0.1", port: server.port, user: "postgres" } };
  const [sampler, writer] = await Promise.all([connect(target, "node"), connect(target, "node")]);
  onTestFinished(async () => void (await Promise.all([sampler.close(), writer.close()])));
  async function advice(between = "select") {
    const limiting = new LimitingSetting();
    for (let i = 0; i < 10; i++) {
      await sampler.exec(between);
      await limiting.sample(sampler, "node");
    }
    return limiting.advice;
  }
  expect(await advice()).toBeUndefined();
  expect(await advice("select pg_logical_emit_message(false, '', ''), pg_switch_wal()")).toContain(
    "max_wal_size (32MB)",
  );

  const held = writer.exec("set synchronous_commit = on; create table waits ()");
  const waiting = "from pg_stat_activity where wait_event = 'SyncRep'";
  await until(async () => (await sampler.query(`select ${waiting}`)).length > 0);
  expect(await advice()).toContain("synchronous_commit");
  await sampler.exec(`select pg_cancel_backend(pid) ${waiting}`);
  await held;
});
