// A chain's row in `_chains`, and its metadata table.

import { VERSION } from "../../common/version.js";
import { familyEntry } from "../../families/index.js";
import { firstHeight } from "../../project/manifest.js";
import { metadataDdl, writeMetadata } from "../bookkeeping.js";
import { inSchema, metadataTable } from "../names.js";
import type { Layout, Sql } from "../types.js";
import type { ChainConfig } from "./chain-config.js";

const SUBQUERY_HISTORY_NAMES = { off: false, height: "height", time: "timestamp" };

export interface StoredChain {
  chainId: string;
  config: ChainConfig;
  height: number;
  immuneTables: string[];
}

export async function readStoredChains(sql: Sql, layout: Layout): Promise<StoredChain[]> {
  return sql.query<StoredChain>(
    `select chain_id as "chainId", config, height::float8, immune_tables as "immuneTables"
     from ${inSchema(layout, "_chains")} order by ordinal`,
  );
}

export function hasBegun({ config, height }: StoredChain): boolean {
  return height >= firstHeight({ dataSources: config.sources });
}

export async function registerChain(sql: Sql, layout: Layout, chainId: string, config: ChainConfig): Promise<void> {
  const chains = inSchema(layout, "_chains");
  await sql.query(
    `insert into ${chains} (chain_id, ordinal, config, height)
     select $1, coalesce(max(ordinal) + 1, 0), $2::text::json, 0 from ${chains}`,
    [chainId, JSON.stringify(config)],
  );
  await sql.exec(metadataDdl(layout, chainId));
  if (!layout.multiChain) {
    await sql.exec(`create view ${inSchema(layout, "_metadata")} as select * from ${metadataTable(layout, chainId)}`);
  }
  await restartChain(sql, layout, chainId, config);
}

/** Puts the checkpoint before the first block. The chain must have no rows. */
export async function restartChain(sql: Sql, layout: Layout, chainId: string, config: ChainConfig): Promise<void> {
  const startHeight = firstHeight({ dataSources: config.sources });
  await sql.query(
    `update ${inSchema(layout, "_chains")} set height = $2, anchor = default, time = default, mapping_state = default,
       final_anchor = default, progress = default where chain_id = $1`,
    [chainId, startHeight - 1],
  );
  await sql.exec(`delete from ${metadataTable(layout, chainId)}`);
  await writeMetadata(sql, layout, chainId, {
    ...startupMetadata(layout, chainId, config),
    startHeight,
    lastProcessedHeight: startHeight - 1,
    processedBlockCount: 0,
  });
}

/** The keys that are brought up to date at each start. */
export function startupMetadata(layout: Layout, chainId: string, config: ChainConfig): Record<string, unknown> {
  return {
    chain: chainId,
    specName: familyEntry(config.family).name,
    ...config.metadata,
    genesisHash: config.genesisHash,
    schemaMigrationCount: layout.revision - 1,
    historicalStateEnabled: SUBQUERY_HISTORY_NAMES[layout.history],
    indexerNodeVersion: VERSION,
    runnerNode: "chainloom",
    runnerNodeVersion: VERSION,
    runnerQuery: "chainloom",
    runnerQueryVersion: VERSION,
  };
}
