import type { BlockAccess } from "../chain/blocks.js";
import type { ManifestRules } from "../chain/manifest.js";
import type { DataModel } from "../chain/model.js";
import type { FamilyRuntime } from "../chain/runtime.js";
import type { Logger } from "../common/log.js";
import type { ChainManifest, DynamicSource } from "../project/manifest.js";
import type { HandlerStore, Lookahead } from "../store/types.js";
import type { ChainReader, SegmentAhead } from "../sync/types.js";
import type { Effects } from "./effects/effects.js";
import type { HandlerTiming } from "./handlers.js";

/** What mapping needs again after a restart besides its sources, such as cron cursors. Small, and plain JSON. */
export type MappingState = Record<string, unknown>;

export type { HandlerTiming };

export interface MappingFamily {
  rules: ManifestRules;
  model: DataModel;
  runtime: FamilyRuntime;
}

export interface MappingOptions {
  manifest: ChainManifest;
  family: MappingFamily;
  store: HandlerStore;
  /** Defined while the store is reading for a handler, and resolves when it no longer is. */
  storeReads?(): Promise<void> | undefined;
  chain: Pick<ChainReader, "watch" | "request">;
  /** By default, answers are kept in memory alone. */
  effects?: Effects;
  logger: Logger;
  env: Record<string, string>;
  /** Called just before each handler call, so that another thread can tell which one does not return. */
  onCall(handlerKey: number): void;
}

/** One chain's handlers. Several may share a thread, taking turns block by block. */
export interface Mapping {
  /**
   * Loads the bundle afresh, empties `cache`, and goes on from these sources and state, which it has `chain` watch.
   * Called before the first block, and whenever blocks are to run again.
   */
  reset(sources: DynamicSource[], state: MappingState): void;
  /**
   * Runs the handlers of a block just taken from `segment`, and returns how many calls that was. Rejects with a
   * `ChainloomError` of code `handler-failed` that names the handler and its item, with a source-mapped stack.
   */
  runBlock(block: BlockAccess, segment: SegmentAhead): Promise<number>;
  /** Resolves when the requests and store reads that handlers have started are over, however they ended. */
  settle(): Promise<void>;
  /** The sources created since the last call or reset. */
  takeNewSources(): DynamicSource[];
  state(): MappingState;
  /** By handler name, since the mapping was made. */
  timings(): Record<string, HandlerTiming>;
  readonly lookahead: Lookahead;
}
