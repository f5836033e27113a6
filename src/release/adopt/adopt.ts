// Takes over what SubQuery has indexed: a fork whose source is in SubQuery's layout. The source is only read.

import type { Advance, Checkpoint } from "../../database/batch.js";
import { writeMetadata } from "../../database/bookkeeping.js";
import { addSources, appendToLog, moveCheckpoint, readChains } from "../../database/commit-log.js";
import { OLDEST_REWIND_KEY } from "../../database/first-chain.js";
import { addOutOfOrderSpan, type OutOfOrderSpan, tracksOrder } from "../../database/out-of-order.js";
import { chainConfig } from "../../database/setup/chain-config.js";
import { registerChain } from "../../database/setup/chains.js";
import { applyGrants, readGrants } from "../../database/setup/grants.js";
import type { SchemaRequest } from "../../database/setup/prepare.js";
import type { Connection, Layout, Sql } from "../../database/types.js";
import { stateAfterBlock } from "../../mapping/cron.js";
import { firstHeight } from "../../project/manifest.js";
import type { OpenChain } from "../chain-blocks.js";
import { copyDeployment, listTables } from "../copy.js";
import type { CopyOptions, CopyPlan, CopyResult } from "../types.js";
import { type AdoptedChain, chooseFinalCut } from "./final-cut.js";
import { readSource, refuse, type Source } from "./source-chains.js";
import { compareTables, findOverlap, selectVersions } from "./source-tables.js";

export interface AdoptOptions extends CopyOptions {
  /** The project that SubQuery ran. */
  project: Pick<SchemaRequest, "model" | "multiChain" | "chains" | "files">;
  /** Tables, and columns as `table.column`, that the project has nothing for. */
  leave?: string[];
  /** Takes rows with overlapping versions as they are, in place of going back to before the first. */
  keepOverlaps?: boolean;
  openChain: OpenChain;
}

export async function adopt(connection: Connection, options: AdoptOptions): Promise<CopyResult> {
  const notes: string[] = [];
  const heights = await copyDeployment(connection, options, (sql) => planAdoption(sql, options, notes));
  return { heights, notes };
}

async function planAdoption(sql: Sql, options: AdoptOptions, notes: string[]): Promise<CopyPlan> {
  const { from: schema, project, keepOverlaps } = options;
  const tables = await listTables(sql, schema);
  const problems: string[] = [];
  const source = await readSource(
    sql,
    schema,
    tables,
    project.chains.map(({ manifest }) => manifest),
    problems,
  );
  const { history, multiChain } = source;
  problems.push(...(await compareTables(sql, { schema, history, model: project.model }, tables, options.leave ?? [])));
  if (problems.length > 0) refuse(schema, problems);

  const overlaps = await findOverlaps(sql, source, options, notes);
  const limit = overlaps.length > 0 && !keepOverlaps ? Math.min(...overlaps.map(({ from }) => from)) - 1 : undefined;
  const cut = await chooseFinalCut(schema, source, limit, options.openChain);
  notes.push(...cut.notes);
  if (source.chains.length > 1) {
    notes.push(
      "SubQuery's chains can lose each other's updates to a row that they share. Stored values are taken as they are.",
    );
  }
  for (const { manifest, sources } of cut.chains.filter(({ sources }) => sources.length > 0)) {
    notes.push(
      `Chain ${manifest.chainId} has ${sources.length} dynamic sources up to there. SubQuery can fail to store one, so check that number.`,
    );
  }
  if (tables.includes("_poi")) notes.push("The proof of index, in _poi, is not carried.");
  const keptOverlaps = keepOverlaps ? overlaps : [];
  return {
    request: { ...project, schema: options.into, history },
    multiChain,
    writeChains: (connection, layout) => writeChains(connection, layout, cut.chains),
    rowsOf: (layout, entity) =>
      selectVersions(
        schema,
        layout,
        entity,
        cut.point,
        keptOverlaps.some((span) => span.entity === entity.name),
      ),
    adviceForNull: () => "Adopt it with the schema.graphql that SubQuery ran.",
    async finish(sql, layout) {
      for (const span of tracksOrder(layout) ? keptOverlaps : []) await addOutOfOrderSpan(sql, layout, span);
      await applyGrants(sql, layout.schema, await readGrants(sql, schema));
    },
  };
}

async function findOverlaps(
  sql: Sql,
  { history }: Source,
  options: AdoptOptions,
  notes: string[],
): Promise<OutOfOrderSpan[]> {
  const spans: OutOfOrderSpan[] = [];
  for (const entity of history === "off" ? [] : options.project.model.entities) {
    options.onProgress?.(0, `checking the versions in ${entity.table}`);
    const span = await findOverlap(sql, options.from, entity);
    if (span) spans.push({ ...span, entity: entity.name, stamp: 0 });
  }
  if (spans.length === 0) return spans;
  const fault = `SubQuery left rows of ${spans.map(({ entity }) => entity).join(", ")} with two versions at once, each without the other's update.`;
  notes.push(
    options.keepOverlaps
      ? `${fault} The later one is kept, and queries as of those times are refused.`
      : `${fault} All from the first of them on is indexed again. To take them as they are, give --keep-overlaps.`,
  );
  return spans;
}

async function writeChains(sql: Sql, layout: Layout, chains: AdoptedChain[]): Promise<void> {
  for (const { manifest, genesisHash, height, kept, sources } of chains) {
    const { chainId } = manifest;
    await registerChain(sql, layout, chainId, await chainConfig(manifest, genesisHash));
    if (!kept) continue;
    const before = (await readChains(sql, layout)).get(chainId)?.checkpoint as Checkpoint;
    const anchor = { height: kept.height, hash: kept.hash };
    const after = {
      height,
      anchor,
      time: kept.timeMs,
      mappingState: stateAfterBlock(manifest, height, kept.timeMs / 1000),
    };
    await moveCheckpoint(sql, layout, chainId, after, {
      progress: "behind",
      final: true,
      processedBlocks: height - firstHeight(manifest) + 1,
    });
    await addSources(sql, layout, chainId, sources);
    if (layout.history === "height") await logAsOneCommit(sql, layout, { chainId, before, after });
    // These versions do not say which block wrote them, so no rewind can take them back.
    else await writeMetadata(sql, layout, chainId, { [OLDEST_REWIND_KEY]: height });
  }
}

/** A rewind, and so a fork, finds in the log which tables a block may have written. */
function logAsOneCommit(sql: Sql, layout: Layout, advance: Advance): Promise<void> {
  const touched = { read: [], written: layout.model.entities.map(({ name }) => name) };
  return appendToLog(sql, layout, { number: 1, undo: false, advances: [advance], touched, details: [] });
}
