// Commits a batch of blocks. Rows and checkpoints share one transaction, so a restart never skips or repeats a block.

import type { Entity } from "../project/model.js";
import { type Batch, type Reads, type RemoteChanges, unpackReads, type Writes } from "./batch.js";
import { lockSchema } from "./bookkeeping.js";
import { entityNamed } from "./columns.js";
import {
  addSources,
  appendToLog,
  type Epochs,
  type LogEntry,
  type LogState,
  moveCheckpoint,
  readLogState,
} from "./commit-log.js";
import { recordPositions } from "./first-chain.js";
import { inSchema } from "./names.js";
import { type LateEntity, recordOutOfOrder } from "./out-of-order.js";
import { unlockTables } from "./table-locks.js";
import type { Layout, Sql } from "./types.js";
import { checkUniqueValues } from "./unique.js";
import { prepareUpdates } from "./update-rows.js";
import { beginFeedEntry, endFeedEntry, feedEntryOf, readFeedAllowance, spendFeedAllowance } from "./write-feed.js";
import { type ExistenceCheck, writeRows } from "./write-rows.js";
import { isOutdated } from "./write-set.js";

export type CommitResult =
  | { outcome: "committed"; remote: RemoteChanges }
  /** It read what has since been changed, or its blocks no longer follow the checkpoint. */
  | { outcome: "conflict" }
  /** Another chain has locked a table that it writes. */
  | { outcome: "blocked" };

export interface CommitOptions {
  /** Entities whose changed ids the caller's cache needs. */
  cached: string[];
  existenceCheckFor(entity: string): ExistenceCheck;
  unlocksTables: boolean;
}

/** To be called inside a transaction. It writes none of the batch unless the outcome is "committed". */
export async function commitBatch(
  sql: Sql,
  layout: Layout,
  epochs: Epochs,
  batch: Batch,
  options: CommitOptions,
): Promise<CommitResult> {
  await lockSchema(sql, layout.schema);
  const [logState, allowance] = await Promise.all([
    readLogState(sql, layout, epochs, batch.base, options.cached),
    readFeedAllowance(sql, layout, batch),
  ]);
  const lookedUp = await noteLookups(sql, layout, logState.lookedUp, batch.reads);
  const follows = batch.advances.every(({ chainId, before }) => {
    const { height, anchor } = logState.checkpoints[chainId];
    return height === before.height && anchor?.hash === before.anchor?.hash;
  });
  if (!follows || isOutdated(batch.reads, logState)) return { outcome: "conflict" };
  if (logState.locked.some((entity) => Object.hasOwn(batch.changes, entity))) return { outcome: "blocked" };

  await checkUniqueValues(sql, layout, batch);
  const late = await recordOutOfOrder(sql, layout, batch);
  await recordPositions(sql, layout, batch);
  const number = logState.newest + 1;
  const feedEntry = feedEntryOf(batch, number, allowance);
  const [, details] = await Promise.all([
    beginFeedEntry(sql, layout, feedEntry),
    writeEntities(sql, layout, batch, { ...logState, lookedUp, late }, options),
  ]);
  await Promise.all([
    setJoinsOtherThanLoops(sql, "default"),
    endFeedEntry(sql, layout, feedEntry),
    spendFeedAllowance(sql, layout, batch, allowance),
    appendToLog(sql, layout, {
      number,
      undo: false,
      advances: batch.advances.map(({ chainId, before, after, witness }) => ({ chainId, before, after, witness })),
      touched: { read: Object.keys(batch.reads), written: Object.keys(batch.changes) },
      details,
    }),
    ...batch.advances.flatMap(({ chainId, before, after, witness, sources, atHead, processedBlocks }) => [
      moveCheckpoint(sql, layout, chainId, after, {
        progress: atHead ? "head" : "behind",
        final: !witness && after.height > before.height,
        processedBlocks,
      }),
      addSources(sql, layout, chainId, sources),
    ]),
    options.unlocksTables && unlockTables(sql, layout, Object.keys(epochs)),
  ]);
  const { missed, changes, checkpoints, others } = logState;
  return { outcome: "committed", remote: { newest: number, missed, changes, checkpoints, others } };
}

async function writeEntities(
  sql: Sql,
  layout: Layout,
  batch: Batch,
  {
    unsettled,
    others,
    lookedUp,
    late,
  }: Pick<LogState, "unsettled" | "others"> & { lookedUp: Map<string, string[]>; late: LateEntity[] },
  { existenceCheckFor }: CommitOptions,
): Promise<LogEntry["details"]> {
  // A final block's commit can be undone too, if it built on an earlier commit that is not final.
  const undoable = unsettled || batch.advances.some(({ witness }) => witness);
  const [changesOf, readsOf] = [new Map(Object.entries(batch.changes)), new Map(Object.entries(batch.reads))];
  const inPlace = new Set<string>();
  for (const [name, { flags }] of changesOf) {
    if (
      existenceCheckFor(name) !== "all" &&
      (await prepareUpdates(sql, layout, entityNamed(layout.model, name), flags))
    )
      inPlace.add(name);
  }

  async function writeEntity(name: string): Promise<LogEntry["details"]> {
    const [entity, changes] = [entityNamed(layout.model, name), changesOf.get(name)];
    const unique = undoable ? sharedUniqueFields(layout, entity) : [];
    const recorded = undoable || (lookedUp.has(name) && others.behind + others.atHead > 0);
    const writes =
      changes &&
      (await writeRows(sql, layout, entity, changes, {
        blocks: batch.blocks,
        existenceCheck: existenceCheckFor(name),
        inPlace: inPlace.has(name),
        late: late.find((each) => each.entity === name),
        keepVersions: undoable || layout.history !== "off",
        recordedFields: recorded ? [...new Set([...(lookedUp.get(name) ?? []), ...unique])] : undefined,
      }));
    const read = readsOf.get(name);
    const reads = undoable ? withUniqueValues(read && unpackReads(read), writes, unique) : undefined;
    if (writes || reads) return [{ entity: name, writes, reads }];
    // A chain that begins to read this entity has to learn that it changed.
    return changes && layout.multiChain ? [{ entity: name, writes: null }] : [];
  }
  // Rows that are only copied go first, so that PostgreSQL has work while the others are sorted.
  const names = [...new Set([...changesOf.keys(), ...readsOf.keys()])];
  names.sort((a, b) => Number(inPlace.has(a)) - Number(inPlace.has(b)));
  // The planner would read a large table whole for every commit, since it takes each probe for a seek on a disk.
  const [, ...details] = await Promise.all([setJoinsOtherThanLoops(sql, "off"), ...names.map(writeEntity)]);
  return details.flat();
}

function setJoinsOtherThanLoops(sql: Sql, value: "off" | "default"): Promise<void> {
  return sql.exec(`set local enable_hashjoin to ${value}; set local enable_mergejoin to ${value}`);
}

/** A field of each unique index that chains compete for. */
function sharedUniqueFields({ multiChain }: Layout, { indexes }: Entity): string[] {
  return multiChain ? indexes.filter(({ unique }) => unique).map(({ fields }) => fields[0]) : [];
}

/** Writing a unique value relies on no other row having it, so an undo that brings such a row back must come here too. */
function withUniqueValues(reads: Reads | undefined, writes: Writes | undefined, fields: string[]): Reads | undefined {
  if (!writes || fields.length === 0) return reads;
  const values = new Map(Object.entries(reads?.values ?? {}));
  for (const field of fields) {
    values.set(field, [...(values.get(field) ?? []), ...writes.values[field].filter((value) => value !== null)]);
  }
  return { ids: [], ...reads, values: Object.fromEntries(values) };
}

/** Recording ids would be wasted on the entities that no chain reads, and values on the fields that none looks rows up by. */
async function noteLookups(
  sql: Sql,
  layout: Layout,
  known: LogState["lookedUp"],
  reads: Batch["reads"],
): Promise<Map<string, string[]>> {
  const lookedUp = new Map(Object.entries(known));
  for (const [entity, { values }] of Object.entries(reads)) {
    const fields = new Set([...(lookedUp.get(entity) ?? []), ...Object.keys(values)]);
    lookedUp.set(entity, [...fields]);
  }
  const text = JSON.stringify(Object.fromEntries(lookedUp));
  if (text !== JSON.stringify(known)) {
    await sql.query(`update ${inSchema(layout, "_log")} set looked_up = $1::text::json`, [text]);
  }
  return lookedUp;
}
