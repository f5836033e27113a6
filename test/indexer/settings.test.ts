// Servers and chains that are not as usual.
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/database/connection.js";
import { deploy, manifest, startChain, sumOf } from "../service/support.js";
import { hasPostgres } from "../support/database.js";

describe.skipIf(!hasPostgres)("a node", () => {
  test("is not stopped by the time-outs that its database has for other clients", async () => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    await app.rows(`alter database ${app.env.DB_DATABASE} set statement_timeout = '500ms'`);
    await app.rows(`alter database ${app.env.DB_DATABASE} set idle_in_transaction_session_timeout = '500ms'`);
    const node = app.node();
    await node.until(async () => (await app.height()) === 40);
    await app.rows(`create function pause() returns trigger language plpgsql as $$ begin perform pg_sleep(0.6); return null; end $$;
      create trigger pause after insert on app.transfers execute function pause()`);
    chain.mine();
    await node.until(async () => (await app.height()) === 41);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });

  test("refuses a database that cannot hold every character, before it writes anything", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 5 }] }) });
    const name = `${app.env.DB_DATABASE}_latin`;
    await app.rows(`create database ${name} encoding 'LATIN1' locale 'C' template template0`);
    const ended = await app.command(["node", "--port=0"], { DB_DATABASE: name }).ended();
    await app.rows(`drop database ${name} with (force)`);
    expect(ended).toEqual({ status: 1, output: expect.stringMatching(/encoding LATIN1.*UTF8/) });
  });

  test("keeps its lease while a handler's read is held up", async () => {
    const { chain, endpoint } = await startChain({ head: 0 });
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.node();
    await node.until(async () => (await app.rows("select from app._leases")).length > 0);
    const other = await connect(app.target);
    onTestFinished(() => other.close());
    await other.exec("begin; lock table app.accounts");
    chain.mine();
    const waiting = "select from pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()";
    await node.until(async () => (await app.rows(waiting)).length > 0);
    const expiry = async () => Number((await app.rows("select expires_at from app._leases"))[0].expires_at);
    const before = await expiry();
    await node.until(async () => (await expiry()) > before + 500);
    await other.exec("rollback");
    await node.until(async () => (await app.height()) === 1);
    expect(node.output()).not.toContain("stopped answering");
  });

  test("keeps history in order, and undoes a reorg, where blocks go back in time", async () => {
    const { chain, endpoint } = await startChain({ blockTime: -12 });
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.node("--multi-chain");
    await node.until(async () => (await app.height()) === 40);
    expect(await app.rows("select distinct _since::float8 from app.transfers")).toEqual([
      { _since: chain.time(1) * 1000 },
    ]);
    chain.reorg(3, 1);
    await node.until(async () => (await app.height()) === chain.head);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });
});
