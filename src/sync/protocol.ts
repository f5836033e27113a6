// What a `ChainReader` asks of `ChainSync.serve`.

import type { BlockPlace, BlockRef, PartName } from "../chain/blocks.js";
import type { StateCall } from "../chain/sync.js";

/** A dynamic source: an instance of a template, from a height on. */
export interface Child {
  template: string;
  /** Such as a contract's address. Absent means any key. */
  key: string | undefined;
  from: number;
}

/** The items in which a template's children are named. */
export interface FactoryEvent {
  template: string;
  event: string | undefined;
  /** The key of those items. Absent if children announce themselves. */
  factory: string | undefined;
  /** Where they name the child's key. */
  place: number;
}

/** Which dynamic sources a segment has everything for. */
export interface Coverage {
  /** The first so many children, in the order in which sync was told of them. */
  version: number;
  /** Templates whose items were fetched for any key, which covers children that are still to come. */
  wildcard: string[];
  /** Children that it was fetched for before they were watched. */
  guessed?: Child[];
}

/** A handler reads this part so often that it is worth fetching ahead. */
export interface PrefetchRule {
  handlerKey: number;
  kind: string;
}

export interface BlockWants extends BlockPlace {
  wants: PartName[];
}

/** It holds up to height `to`, which is short of what was asked for if the segment's children have many items. */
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
  factoryEvent: FactoryEvent | undefined;
  guesses: Child[];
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
  /** Answered with the version from which these children are covered. The handlers have run up to `reached`. */
  | { kind: "watch"; children: Child[]; reached: number }
  | { kind: "prefetch"; rule: PrefetchRule; on: boolean }
  | CompleteRequest
  | PartsRequest
  /** Answered with a `CallOutcome`. */
  | { kind: "call"; call: StateCall }
  /** Answered with a `CallOutcome` for each call, or undefined where it failed. */
  | { kind: "calls-ahead"; calls: StateCall[] }
  /** So many calls that were made ahead were never asked for. */
  | { kind: "calls-wasted"; count: number };
