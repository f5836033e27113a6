// What a family does on the handlers' thread. `mapping/mapping.ts` runs each block through it.

import type { Logger } from "../common/log.js";
import type { BoundHandler, Handlers } from "../mapping/handlers.js";
import type { PendingWork } from "../mapping/pending-work.js";
import type { ChainManifest, DynamicSource } from "../project/manifest.js";
import type { Lookahead } from "../store/types.js";
import type { ChainReader, SegmentAhead } from "../sync/types.js";
import type { BlockAccess } from "./blocks.js";

export interface RuntimeContext<Manifest extends ChainManifest = ChainManifest> {
  manifest: Manifest;
  logger: Logger;
  /** The handlers of each data source and template, joined to their code. */
  handlers: Pick<Handlers, "of">;
  /** A handler call ends only when its requests have, awaited or not. */
  chain: Pick<ChainReader, "watch" | "request">;
  /** Tracks any other request that a handler starts in the same way. */
  work: Pick<PendingWork, "track">;
  /** The block being handled, or else the last one. Throws before the first. */
  block(): BlockAccess;
}

export interface FamilyRuntime<Manifest extends ChainManifest = ChainManifest> {
  /** Set-up that has to wait belongs in the matcher's first `open`. */
  forChain(context: RuntimeContext<Manifest>): ChainRuntime<Manifest>;
}

/** Lasts as long as the thread. Matchers and globals are made anew whenever blocks are to run again. */
export interface ChainRuntime<Manifest extends ChainManifest = ChainManifest> {
  /** It starts with the manifest's data sources. */
  createMatcher(): Matcher<Manifest>;
  /** The family's own, such as `api`. They are read at each use, so a getter can be lazy or follow the block. */
  createGlobals(): Record<string, unknown>;
  /** Unix seconds of an earlier block, where a cron filter starts. */
  timeAt(height: number): Promise<number>;
}

export interface Matcher<Manifest extends ChainManifest = ChainManifest> {
  /** Adds an instance and has the chain watch it. False for a repeat. Throws if its `args` do not fit the template. */
  add(template: Manifest["templates"][number], source: DynamicSource): boolean;
  /** Returns a promise only if it has to wait, as for a runtime's metadata. */
  open(block: BlockAccess, segment: SegmentAhead): Triggers | Promise<Triggers>;
}

/** A cursor over a block's handler calls. With `Lookahead`, the store loads the rows of coming events early. */
export interface Triggers extends Partial<Lookahead> {
  /**
   * In SubQuery's order, and lazily, so that a source added meanwhile is seen. It is called again after the end, and
   * returns a promise only if it has to wait: this is the hot path. The next call may reuse the trigger.
   */
  next(): Trigger | undefined | Promise<Trigger | undefined>;
  /** The last trigger's item, for messages: "block 7, event 3". */
  place(): string;
  /** Sources have been added, and what they need of this block has been fetched. */
  refresh?(): void;
}

export interface Trigger {
  handler: BoundHandler;
  argument: object;
}
