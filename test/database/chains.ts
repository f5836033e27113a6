// Two chains on one schema, whose blocks a test commits one by one.

import { onTestFinished } from "vitest";
import { lockSchema } from "../../src/database/bookkeeping.js";
import { readChains } from "../../src/database/commit-log.js";
import { connect } from "../../src/database/connection.js";
import { tryToLead } from "../../src/database/lease.js";
import { STAMPS_PER_CHAIN } from "../../src/database/names.js";
import { createRowSource } from "../../src/database/read-rows.js";
import { prepareSchema } from "../../src/database/setup/prepare.js";
import { CommitWriter } from "../../src/indexer/commit-writer.js";
import { parseSchema } from "../../src/project/schema.js";
import { Store } from "../../src/store/store.js";
import { createDatabase } from "../support/database.js";
import { fakeManifest } from "../support/manifest.js";

export async function twoChains(schemaText: string, history: "off" | "time") {
  const database = await createDatabase();
  const connection = await connect(database.target);
  onTestFinished(() => connection.close().then(database.drop));
  const model = parseSchema(schemaText, "schema.graphql");

  const chains = ["1", "2"].map((chainId) => ({ manifest: fakeManifest({ chainId }) }));
  const layout = await prepareSchema(connection, { schema: "app", model, history, multiChain: true, chains });
  const epochs = await tryToLead(connection, layout, ["1", "2"], "test");
  // A running lease would keep the whole log.
  await connection.exec("update app._leases set expires_at = now()");
  const writer = new CommitWriter(connection, layout, epochs);
  const writerOf = (chainId: string) => new CommitWriter(connection, layout, { [chainId]: epochs[chainId] });
  const chain = async (chainId: string) => (await readChains(connection, layout)).get(chainId);

  /** Runs and commits the chain's next block, and gives nothing on a conflict. `time` is in seconds. */
  async function block(chainId: string, handler, { time = 0, final = true, mappingState = {} } = {}) {
    const { ordinal, checkpoint: before } = await chain(chainId);
    const anchor = { height: before.height + 1, hash: "0x" };
    const after = { height: anchor.height, anchor, time: time * 1000, mappingState };
    const settings = { history, multiChain: true, queryLimit: 100, cacheBytes: 2 ** 20 };
    const store = new Store(model, createRowSource(connection, layout), settings);
    const { newest } = await writer.remoteChanges(undefined, []);
    const firstBlock = { stamp: ordinal * STAMPS_PER_CHAIN + after.height, time: after.time };
    store.beginBlock(firstBlock);
    await handler(store.forHandlers);
    const witness = final ? undefined : anchor;
    const advances = [{ chainId, before, after, witness, firstBlock, sources: [], atHead: false, processedBlocks: 0 }];
    const batch = { ...store.seal(), base: newest, live: false, advances };
    return writerOf(chainId).commit(batch, store.cachedEntities(), false);
  }

  /** The connection, and the most rows that a statement in its transactions has returned. */
  function measured() {
    const seen = { mostRows: 0 };
    const transaction = (work) =>
      connection.transaction(async (sql) => {
        await lockSchema(sql, "app");
        async function query(text, values) {
          const rows = await sql.query(text, values);
          seen.mostRows = Math.max(seen.mostRows, rows.length);
          return rows;
        }
        return work({ ...sql, query });
      });
    return { seen, connection: { ...connection, transaction } };
  }

  const checkpoint = async (chainId: string) => (await chain(chainId)).checkpoint;
  return {
    rows: database.rows,
    target: database.target,
    connection,
    layout,
    writer,
    writerOf,
    block,
    checkpoint,
    measured,
  };
}
