import { VERSION } from "../../common/version.js";
import { metadataDdl, writeMetadata } from "../bookkeeping.js";
import { inSchema, metadataTable } from "../names.js";
import type { Layout, Sql } from "../types.js";
import { type ChainConfig, firstBlock } from "./chain-config.js";

const SUBQUERY_HISTORY_NAMES = { off: false, height: "height", time: "timestamp" };

/** Gives a new chain its ordinal, its checkpoint and its metadata table. */
export async function registerChain(sql: Sql, layout: Layout, chainId: string, config: ChainConfig): Promise<void> {
  const chains = inSchema(layout, "_chains");
  const startHeight = firstBlock(config);
  await sql.query(
    `insert into ${chains} (chain_id, ordinal, config, height)
     select $1, coalesce(max(ordinal) + 1, 0), $2::text::json, $3 from ${chains}`,
    [chainId, JSON.stringify(config), startHeight - 1],
  );
  await sql.exec(metadataDdl(layout, chainId));
  if (!layout.multiChain) {
    await sql.exec(`create view ${inSchema(layout, "_metadata")} as select * from ${metadataTable(layout, chainId)}`);
  }
  await writeMetadata(sql, layout, chainId, {
    chain: chainId,
    specName: "ethereum",
    genesisHash: config.genesisHash,
    startHeight,
    lastProcessedHeight: startHeight - 1,
    processedBlockCount: 0,
    schemaMigrationCount: 0,
    historicalStateEnabled: SUBQUERY_HISTORY_NAMES[layout.history],
    indexerNodeVersion: VERSION,
    runnerNode: "chainloom",
    runnerNodeVersion: VERSION,
    runnerQuery: "chainloom",
    runnerQueryVersion: VERSION,
  });
}
