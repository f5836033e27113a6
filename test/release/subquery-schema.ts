// A schema in SubQuery's layout, filled as its node would fill it from the token project's transfers.
import type { TestChain } from "../support/chain.js";

interface Indexed {
  chain: TestChain;
  /** The last block that SubQuery has handled. */
  height: number;
  metadata?: object;
}

/** Chains are indexed one after the other, each from its own view of the accounts, as separate processes may be. */
export async function writeSubQuerySchema(
  database,
  schema: string,
  history: "height" | "timestamp" | false,
  indexed: Indexed[],
) {
  const versioned = history
    ? ", _id uuid primary key default gen_random_uuid(), _block_range int8range not null"
    : ", primary key (id)";
  await database.rows(`create schema ${schema}; create type ${schema}."167d3578e1" as enum ('IN', 'OUT');
    create table ${schema}.transfers (id text not null, height int not null, value numeric not null, way ${schema}."167d3578e1" ${versioned});
    create table ${schema}.accounts (id text not null, received numeric not null ${versioned})`);
  for (const { chain, height, metadata } of indexed) {
    const pointOf = (at: number) => (history === "timestamp" ? chain.time(at) * 1000 : at);
    const [transfers, accounts, newest] = [[], [], new Map()];
    for (const { height: at, logIndex, to, value } of chain.transfers(1, height)) {
      const from = pointOf(at);
      transfers.push({
        id: `${chain.chainId}-${at}-${logIndex}`,
        height: at,
        value: `${value}`,
        way: "IN",
        _block_range: `[${from},)`,
      });
      const last = newest.get(to);
      const received = `${BigInt(last?.received ?? 0) + value}`;
      if (last && (!history || last.from === from)) last.received = received;
      else {
        if (last) last._block_range = `[${last.from},${from})`;
        newest.set(to, { id: to, received, from, _block_range: `[${from},)` });
        accounts.push(newest.get(to));
      }
    }
    for (const [table, rows, fields] of [
      ["transfers", transfers, "id, height, value, way"],
      ["accounts", accounts, "id, received"],
    ]) {
      const columns = `${fields}${history ? ", _block_range" : ""}`;
      await database.rows(
        `insert into ${schema}.${table} (${columns}) select ${columns} from json_populate_recordset(null::${schema}.${table}, $1)`,
        [JSON.stringify(rows)],
      );
    }
    const unfinalized = Array.from({ length: history ? Math.max(0, height - chain.finalized) : 0 }, (_, i) => {
      const blockHeight = chain.finalized + 1 + i;
      return { blockHeight, blockHash: chain.hash(blockHeight), parentHash: chain.hash(blockHeight - 1) };
    });
    const values = {
      chain: String(chain.chainId),
      genesisHash: chain.hash(0),
      startHeight: 1,
      lastProcessedHeight: height,
      historicalStateEnabled: history,
      unfinalizedBlocks: JSON.stringify(unfinalized),
      ...metadata,
    };
    const table = `${schema}._metadata${indexed.length > 1 ? `_0x${String(chain.chainId).repeat(16)}` : ""}`;
    await database.rows(`create table ${table} (key varchar(255) primary key, value jsonb)`);
    await database.rows(`insert into ${table} select * from jsonb_each($1)`, [JSON.stringify(values)]);
  }
}
