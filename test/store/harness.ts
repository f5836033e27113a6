// A store over a real database, committed by hand.

import { commitBatch } from "../../src/database/commit.js";
import { connect } from "../../src/database/connection.js";
import { tryToLead } from "../../src/database/lease.js";
import { createRowSource } from "../../src/database/read-rows.js";
import { prepareSchema } from "../../src/database/setup/prepare.js";
import { parseSchema } from "../../src/project/schema.js";
import { Store } from "../../src/store/store.js";
import { fakeManifest } from "../support/manifest.js";

let schemas = 0;

export async function openStore(target, schemaText: string, { cacheBytes = 2 ** 26 } = {}) {
  const model = parseSchema(schemaText, "schema.graphql");
  const connection = await connect(target);
  const manifest = fakeManifest();
  const request = { schema: `store_${++schemas}`, model, history: "height", multiChain: false, chains: [{ manifest }] };
  const layout = await prepareSchema(connection, request);
  const epochs = await tryToLead(connection, layout, ["1"], "test");
  let held: Promise<void> | undefined;
  const counts = {
    trips: 0,
    /** The connection answers in order. */
    async answered() {
      await new Promise(setImmediate);
      await connection.query("select");
    },
    /** Reads are made at once, but answered only after the returned function has been called. */
    holdAnswers() {
      let release: () => void;
      held = new Promise((resolve) => {
        release = resolve;
      });
      return release;
    },
  };
  const counted = {
    async query(text, values) {
      counts.trips++;
      const rows = await connection.query(text, values);
      await held;
      return rows;
    },
  };
  const settings = { history: "height", multiChain: false, queryLimit: 100, cacheBytes };
  const coldStore = () => new Store(model, createRowSource(counted, layout), settings);
  const store = coldStore();
  let height = 0;
  const checkpoint = () => ({ height, anchor: null, time: null, mappingState: {} });
  store.beginBlock({ stamp: 1, time: 0 });

  async function commit() {
    const before = checkpoint();
    height++;
    const advances = [
      { chainId: "1", before, after: checkpoint(), sources: [], atHead: false, processedBlocks: height },
    ];
    const batch = { ...store.seal(), base: before.height, live: false, advances };
    const options = { cached: [], existenceCheckFor: () => "all", unlocksTables: false };
    await connection.transaction((sql) => commitBatch(sql, layout, epochs, batch, options));
    store.confirm();
    store.beginBlock({ stamp: height + 1, time: 0 });
  }
  const beginBlock = (stamp: number) => store.beginBlock({ stamp, time: 0 });
  return { store: store.forHandlers, beginBlock, coldStore, commit, counts, close: () => connection.close() };
}
