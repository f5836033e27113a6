// How far the blocks that a chain has indexed fit its changed sources.

import { inSchema } from "../names.js";
import type { Layout, Sql } from "../types.js";
import { type ChainConfig, unsafeConfigChanges } from "./chain-config.js";
import { hasBegun, type StoredChain } from "./chains.js";

interface ConfigFit {
  /** A sentence for each change that would have made a difference to the indexed blocks. */
  changes: string[];
  /** The last indexed block up to which there is no difference. */
  fitsUpTo: number;
  /** The differences in the block after it. */
  firstChanges: string[];
}

export async function compareConfig(
  sql: Sql,
  layout: Layout,
  chain: StoredChain,
  config: ChainConfig,
): Promise<ConfigFit> {
  const used = await sql.query<{ template: string; since: number }>(
    `select template, min(start_block)::float8 as since from ${inSchema(layout, "_sources")}
     where chain_id = $1 group by 1 order by 1`,
    [chain.chainId],
  );
  function changesUpTo(height: number): string[] {
    const templates = used.filter(({ since }) => since <= height).map(({ template }) => template);
    return unsafeConfigChanges(chain.config, config, height, templates);
  }
  const changes = hasBegun(chain) ? changesUpTo(chain.height) : [];
  if (changes.length === 0) return { changes, fitsUpTo: chain.height, firstChanges: [] };
  let [fits, differs] = [0, chain.height];
  while (differs - fits > 1) {
    const middle = Math.floor((fits + differs) / 2);
    if (changesUpTo(middle).length === 0) fits = middle;
    else differs = middle;
  }
  return { changes, fitsUpTo: fits, firstChanges: changesUpTo(differs) };
}
