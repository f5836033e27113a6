// What a `ChainReader` asks of `ChainSync.serve`.

import type { PartKind, PartName } from "./payload/payload.js";
import type { BlockRef } from "./types.js";

export interface Watch {
  template: string;
  /** Absent means every contract. */
  address: string | undefined;
  from: number;
}

/** The logs in which a template's children are named. */
export interface Announcement {
  template: string;
  topic: string | undefined;
  /** Absent if children announce themselves. */
  factory: string | undefined;
  /** The word that holds the address. */
  place: number;
}

/** Which dynamic sources a segment has everything for. */
export interface Coverage {
  /** The first so many watches, in the order in which sync was told of them. */
  version: number;
  /** Templates whose logs were fetched from every contract, which covers children that are still to come. */
  wide: string[];
  /** Children that it was fetched for before they were watched. */
  guessed?: Watch[];
}

/** A handler reads this part so often that it is worth fetching ahead. */
export interface Habit {
  handlerKey: number;
  kind: PartKind;
}

export interface BlockWants {
  height: number;
  /** Absent for a block that is so far known by its height alone. */
  hash?: string;
  wants: PartName[];
}

export interface Call {
  method: string;
  params: unknown[];
  block?: BlockRef & { final: boolean };
}

export type CallOutcome = { result: unknown } | { revert: { message: string; rpcCode?: number; rpcData?: unknown } };

/** It holds up to height `to`, which is short of what was asked for if the segment's children have many logs. */
export interface Completion extends Coverage {
  to: number;
}

/** Answered with a payload whose meta is a `Completion`. */
export interface CompleteRequest {
  kind: "complete";
  from: number;
  to: number;
  final: boolean;
  last?: BlockRef;
  coverage: Coverage;
  /** How the newest child was announced, and the children that the rest of the segment announces in that way. */
  announcement: Announcement | undefined;
  guesses: Watch[];
  /** A template whose children keep coming and cannot be guessed, and how many requests the segment has taken. */
  widen: { template: string; requests: number } | undefined;
}

/** Answered with a payload. The first block is the one that a handler waits for; the others may be left out. */
export interface PartsRequest {
  kind: "parts";
  final: boolean;
  blocks: BlockWants[];
}

export type SyncRequest =
  /** Answered with the version from which these watches are covered. The handlers have run up to `reached`. */
  | { kind: "watch"; watches: Watch[]; reached: number }
  | { kind: "habit"; habit: Habit; on: boolean }
  | CompleteRequest
  | PartsRequest
  /** Answered with a `CallOutcome`. */
  | { kind: "call"; call: Call }
  /** Answered with a `CallOutcome` for each call, or undefined where it failed. */
  | { kind: "calls-ahead"; calls: Call[] };
