import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/database/connection.js";
import { bundle, deploy, manifest, startChain, sumOf } from "../service/support.js";
import { until } from "../support/cli.js";
import { hasPostgres } from "../support/database.js";

const SCHEMA = `
type Transfer @entity { id: ID!  height: Int! @index  value: BigInt! }
type Account @entity { id: ID!  received: BigInt! }
type Item @entity { id: ID!  kind: Int! @index  code: Int! @index(unique: true) }
`;
const EVERY_INDEX = [
  "_history_accounts (_end_block, _block)",
  "_history_accounts (id, _end_block)",
  "_history_items (_end_block, _block)",
  "_history_items (code, id)",
  "_history_items (id, _end_block)",
  "_history_items (kind, id)",
  "_history_transfers (_end_block, _block)",
  "_history_transfers (height, id)",
  "_history_transfers (id, _end_block)",
  "accounts (_block)",
  "items (_block)",
  "items (code, id)",
  "items (kind, id)",
  "transfers (_block)",
  "transfers (height, id)",
];

/** The first block brings many rows. It and the second outlast a batch, so the third begins with the first committed. */
const handlers = (third = "") =>
  bundle({
    first: `if (log.blockNumber === 1) await store.bulkCreate("Item", Array.from({ length: 3000 }, (_, i) => ({ id: "i" + i, kind: i % 500, code: i })));
      if (log.blockNumber <= 2) await new Promise((resolve) => setTimeout(resolve, 210));
      if (log.blockNumber === 3) { ${third} }`,
  });

async function start(sources, third?: string) {
  const { chain, endpoint } = await startChain({ head: 400 });
  const project = { "project.yaml": manifest({ endpoint, sources }), "schema.graphql": SCHEMA };
  const app = await deploy({ ...project, "dist/index.js": handlers(third) });
  async function indexes() {
    const rows = await app.rows(
      `select relname || ' ' || substring(pg_get_indexdef(indexrelid) from '\\([^)]*\\)') as name
       from pg_index join pg_class on oid = indrelid
       where indisvalid and not indisprimary and relname ~ '(items|transfers|accounts)$'`,
    );
    return rows.map(({ name }) => name).sort();
  }
  return { chain, app, indexes };
}

describe.skipIf(!hasPostgres)("a long backfill", () => {
  test("keeps only the indexes that it needs, and after a kill builds the rest at the head", async () => {
    const hangs = `await store.getByField("Item", "kind", 7, { limit: 10 }); await new Promise((resolve) => setTimeout(resolve, 1e6))`;
    const { chain, app, indexes } = await start([{}], hangs);
    const first = app.node();
    await first.until(async () => (await indexes()).join() === "items (code, id),items (kind, id)");
    const unbuilt = "select (status ->> 'unbuiltIndexes')::int as count from app._leases";
    await first.until(async () => (await app.rows(unbuilt))[0].count === 13);
    const answer = await fetch(`${await first.monitorUrl()}/synced`);
    expect(await answer.text()).toContain("Indexes of transfers, accounts, items are not built yet");
    await first.stop("SIGKILL");

    // As a concurrent build leaves it when PostgreSQL stops.
    await app.rows(
      "update pg_index set indisvalid = false where pg_get_indexdef(indexrelid) ~ 'app.items .*\\(kind, id\\)'",
    );
    app.write({ "dist/index.js": handlers() });
    const second = app.node();
    const url = `${await second.monitorUrl()}/synced`;
    await second.until(async () => (await fetch(url)).ok);
    expect(await indexes()).toEqual(EVERY_INDEX);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });

  test("gets its indexes even if the node is killed the moment that the last block is stored", async () => {
    const { app, indexes } = await start(
      [{ endBlock: 300 }],
      "await new Promise((resolve) => setTimeout(resolve, 300))",
    );
    const node = app.node();
    await node.until(() => node.output().includes("will be built at its end"));
    const other = await connect(app.target);
    onTestFinished(() => other.close());
    await other.exec("begin; lock table app._history_transfers in share update exclusive mode");
    await node.until(async () => (await app.height()) === 300);
    await node.stop("SIGKILL");
    await other.exec("rollback");
    await until(async () => (await indexes()).length === EVERY_INDEX.length);
    expect(await indexes()).toEqual(EVERY_INDEX);
  });
});
