// What the indexer hands over to be committed, and what the commit log says of it afterwards.

import type { BlockRef } from "../chain/blocks.js";

export interface Checkpoint {
  height: number;
  /** The newest block at or below `height` whose hash is known. */
  anchor: BlockRef | null;
  /** The newest known block time, in Unix ms. */
  time: number | null;
  mappingState: Record<string, unknown>;
}

/** One chain's part in a commit. */
export interface Advance {
  chainId: string;
  before: Checkpoint;
  after: Checkpoint;
  /** The newest block that the commit relied on, until that block is final. If it is orphaned, so is the commit. */
  witness?: BlockRef;
}

export interface StoredSource {
  templateName: string;
  args?: Record<string, unknown>;
  startBlock: number;
}

/** A block, as row versions name it. */
export interface BlockVersion {
  stamp: number;
  /** Unix ms. Used only with history by time. */
  time: number;
}

/** Bits of `RowChanges.flags`. The first two are hints: a wrong one costs time, nothing else. */
export const WAS_STORED = 1;
export const WAS_ABSENT = 2;
export const HAS_ROW = 4;
/** The stored version is among `versions` already, so the database need not keep it. */
export const VERSION_SENT = 8;

/** UTF-8, with a NUL after each id. Most commits never need them as strings. */
export type PackedIds = Uint8Array;

/** What a batch wrote to one entity. The ids and texts lie in the store's memory, which is reused after the commit. */
export interface RowChanges {
  ids: PackedIds;
  flags: Uint8Array;
  /** For each id, the index in `Batch.blocks` of the first block that wrote it. */
  firstBlocks: Uint32Array;
  /** COPY text for the current table: the rows flagged `WAS_STORED`, and the others. */
  updates: Uint8Array;
  rows: Uint8Array;
  /** COPY text for the history table. */
  versions: Uint8Array;
  /** The indexed fields that were given a value too long for a B-tree. */
  longFields?: string[];
  unique?: UniqueWrites[];
}

/** The writes that may have changed a row's key in one unique index, in their order, as three lists of one length. */
export interface UniqueWrites {
  fields: string[];
  ids: string[];
  /** The fields' values as PostgreSQL reads them, with NULs between. Null if one is null, or the row was removed. */
  keys: (string | null)[];
  /** Indexes into `Batch.blocks`. */
  blocks: number[];
}

/** Values by field, as `columnText` gives them. */
export type FieldValues = Record<string, (string | null)[]>;

/** What a batch read of one entity, absent rows included. */
export interface Reads {
  ids: string[];
  /** It looked rows up by these values. */
  values: FieldValues;
  /** It could have seen any row. */
  all?: boolean;
}

export type BatchReads = Omit<Reads, "ids"> & { ids: PackedIds };

/** The ids that one commit or undo changed in one entity. */
export interface Writes {
  inserted: string[];
  updated: string[];
  removed: string[];
  /** Written, but absent both before and after. */
  passing: string[];
  /** Old and new values of the fields that handlers look rows up by. A field that is missing may have had any. */
  values: FieldValues;
}

export interface Batch {
  /** The number in the log at which the cache stood when the batch began. */
  base: number;
  advances: (Advance & {
    sources: StoredSource[];
    atHead: boolean;
    processedBlocks: number;
    /** The first of its blocks that handlers ran for. */
    firstBlock?: BlockVersion;
  })[];
  /** It is no part of a backfill. */
  live: boolean;
  blocks: BlockVersion[];
  changes: Record<string, RowChanges>;
  /** Empty unless several chains share the schema. */
  reads: Record<string, BatchReads>;
}

/** What others have done since some number in the log. */
export interface RemoteChanges {
  newest: number;
  /** Part of it is no longer on record, so anything may have changed. */
  missed: boolean;
  /** Entity and what was written to it, or null where that was not asked for or not recorded. */
  changes: [entity: string, writes: Writes | null][];
  /** The checkpoints of the asker's own chains, which another's undo can move. */
  checkpoints: Record<string, Checkpoint>;
  /** How many other chains were behind at their last commit, and how many at their head. */
  others: { behind: number; atHead: number };
}

export function unpackIds({ buffer, byteOffset, byteLength }: PackedIds): string[] {
  return Buffer.from(buffer, byteOffset, byteLength).toString().split("\0").slice(0, -1);
}

export function unpackReads(reads: BatchReads): Reads {
  return { ...reads, ids: unpackIds(reads.ids) };
}

export function writtenIds({ inserted, updated, removed, passing }: Writes): string[] {
  return inserted.concat(updated, removed, passing);
}

export function noWrites(values: FieldValues = {}): Writes {
  return { inserted: [], updated: [], removed: [], passing: [], values };
}

export function noteWrite(writes: Writes, id: string, existed: boolean, exists: boolean): void {
  if (exists) (existed ? writes.updated : writes.inserted).push(id);
  else (existed ? writes.removed : writes.passing).push(id);
}
