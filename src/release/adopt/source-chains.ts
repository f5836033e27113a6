// SubQuery's metadata tables: which chains a schema holds, and where each stands.

import type { BlockRef } from "../../chain/blocks.js";
import { ChainloomError, messageOf } from "../../common/errors.js";
import type { StoredSource } from "../../database/batch.js";
import { readLayout } from "../../database/layout.js";
import { inSchema } from "../../database/names.js";
import type { HistoryMode, Sql } from "../../database/types.js";
import { loadFamily } from "../../families/index.js";
import { readDynamicSource } from "../../mapping/dynamic-sources.js";
import { type ChainManifest, firstHeight } from "../../project/manifest.js";

export const METADATA_TABLE = /^_metadata(_\w+)?$/;
const HISTORY_MODES: Record<string, HistoryMode> = { true: "height", height: "height", timestamp: "time" };

export interface SourceChain {
  manifest: ChainManifest;
  height: number;
  genesisHash?: string;
  /** The indexed blocks that SubQuery did not know to be final, oldest first. */
  unfinalized: (BlockRef & { parentHash?: string })[];
  /** The final block against which SubQuery last checked those. */
  verifiedHeight?: number;
  sources: StoredSource[];
}

export interface Source {
  history: HistoryMode;
  multiChain: boolean;
  chains: SourceChain[];
}

type Metadata = Record<string, unknown>;

export function refuse(schema: string, problems: string[]): never {
  const list = problems.map((problem) => `\n  - ${problem}`).join("");
  throw new ChainloomError("cannot-adopt", `The schema "${schema}" cannot be adopted. Nothing was changed.${list}`);
}

/** `tables` are all those of the schema. What does not fit the project is added to `problems`. */
export async function readSource(
  sql: Sql,
  schema: string,
  tables: string[],
  manifests: ChainManifest[],
  problems: string[],
): Promise<Source> {
  if (await readLayout(sql, schema)) refuse(schema, ['Chainloom wrote it: copy it with "chainloom fork".']);
  const found: { table: string; metadata: Metadata }[] = [];
  for (const table of tables.filter((name) => METADATA_TABLE.test(name))) {
    const [{ metadata }] = await sql.query<{ metadata: Metadata | null }>(
      `select jsonb_object_agg(key, value) as metadata from ${inSchema({ schema }, table)}`,
    );
    if (metadata?.chain !== undefined) found.push({ table, metadata });
  }
  if (found.length === 0)
    refuse(schema, ["It has no metadata table that a SubQuery node has filled. Check --from-schema."]);

  const [history, ...others] = new Set(
    found.map(({ metadata }) => HISTORY_MODES[String(metadata.historicalStateEnabled)] ?? "off"),
  );
  if (others.length > 0 || (history === "height" && found.length > 1)) {
    refuse(schema, [
      "Its chains do not keep one history by time, so their versions cannot be put in order. Index it anew.",
    ]);
  }
  if (
    tables.includes("_global") &&
    (await sql.query(`select from ${inSchema({ schema }, "_global")} where status::text = 'incomplete'`)).length > 0
  ) {
    problems.push(
      "SubQuery is in the middle of a rewind (see the table _global). Run its nodes until they have all gone back.",
    );
  }
  const chains: SourceChain[] = [];
  for (const { table, metadata } of found) {
    const manifest = manifests.find((each) => [String(metadata.chain), metadata.genesisHash].includes(each.chainId));
    if (!manifest)
      problems.push(`It holds chain ${metadata.chain}, which the project lacks. Name the whole project with -f.`);
    else if (chains.some((chain) => chain.manifest === manifest))
      problems.push(`${table} is a second metadata table of chain ${manifest.chainId}.`);
    else chains.push(await readChain(manifest, metadata, problems));
  }
  const place = ({ manifest }: SourceChain): number => manifests.indexOf(manifest);
  return {
    history,
    multiChain: found.some(({ table }) => table !== "_metadata"),
    chains: chains.sort((a, b) => place(a) - place(b)),
  };
}

async function readChain(manifest: ChainManifest, metadata: Metadata, problems: string[]): Promise<SourceChain> {
  const number = (value: unknown): number | undefined =>
    value === undefined || value === null ? undefined : Number(value);
  const [first, start] = [firstHeight(manifest), number(metadata.startHeight)];
  if (start !== undefined && start !== first) {
    problems.push(
      `Chain ${manifest.chainId} was indexed from block ${start}, but ${manifest.file} begins at block ${first}. Adopt ` +
        'it with the manifest that SubQuery ran, and make changes afterwards with "chainloom fork".',
    );
  }
  const unfinalized = listIn<Record<string, string>>(metadata.unfinalizedBlocks).map((block) => ({
    // Early versions kept a pair of the height and the hash.
    height: Number(block.blockHeight ?? block[0]),
    hash: (block.blockHash ?? block[1]).toLowerCase(),
    parentHash: block.parentHash?.toLowerCase(),
  }));
  return {
    manifest,
    height: number(metadata.lastProcessedHeight) ?? first - 1,
    genesisHash: typeof metadata.genesisHash === "string" ? metadata.genesisHash.toLowerCase() : undefined,
    // On Cosmos, where every block is final, SubQuery writes the height in place of the hash.
    unfinalized: unfinalized.filter(({ height, hash }) => hash !== String(height)),
    verifiedHeight: number(metadata.lastFinalizedVerifiedHeight),
    sources: await readSources(manifest, listIn(metadata.dynamicDatasources), problems),
  };
}

/** SubQuery keeps some lists as JSON within a string. */
function listIn<Item>(value: unknown): Item[] {
  return (typeof value === "string" ? JSON.parse(value) : value) ?? [];
}

async function readSources(
  manifest: ChainManifest,
  stored: StoredSource[],
  problems: string[],
): Promise<StoredSource[]> {
  const rules = await loadFamily(manifest.family, "manifest");
  const faults = new Map<string, string>();
  const sources = stored.flatMap(({ templateName, args, startBlock }) => {
    try {
      return readDynamicSource(manifest, rules, { templateName, args: args ?? undefined, startBlock });
    } catch (error) {
      if (!faults.has(templateName))
        faults.set(
          templateName,
          `The "${templateName}" source of block ${startBlock} cannot be carried. ${messageOf(error)}`,
        );
      return [];
    }
  });
  problems.push(...faults.values());
  return sources;
}
