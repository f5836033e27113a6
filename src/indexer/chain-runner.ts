// One chain on the handlers' thread: its feed, its mapping, and how far they have been committed.

import { log } from "../common/log.js";
import type { Batch, BlockVersion, Checkpoint, StoredSource } from "../database/batch.js";
import { STAMPS_PER_CHAIN } from "../database/names.js";
import type { Effects } from "../mapping/effects/effects.js";
import { createMapping } from "../mapping/mapping.js";
import type { Mapping, MappingFamily } from "../mapping/types.js";
import { type ChainManifest, firstHeight } from "../project/manifest.js";
import type { Store } from "../store/store.js";
import { createChainReader } from "../sync/reader.js";
import type { ChainReader } from "../sync/types.js";
import type { CallWatch } from "./call-watch.js";
import { Feed } from "./feed.js";
import type { RemoteHost } from "./host.js";
import type { Stopwatch } from "./time-use.js";

export interface RunnerParts {
  host: RemoteHost;
  store: Store;
  effects: Effects;
  watch: CallWatch;
  stopwatch: Stopwatch;
  env: Record<string, string>;
  wake(): void;
}

export class ChainRunner {
  readonly chainId: string;
  readonly feed: Feed;
  readonly reader: ChainReader;
  readonly mapping: Mapping;
  events = 0;
  /**
   * Set once the chain has reached its head. Subscribers then get every change, even if it falls behind for a moment.
   */
  following = false;
  readonly #parts: RunnerParts;
  readonly #index: number;
  readonly #firstHeight: number;
  #firstStamp = 0;
  /** The first block of the running batch that called a handler. */
  #firstBlock: BlockVersion | undefined;
  #sources: StoredSource[] | undefined;
  #committed: Checkpoint | undefined;
  /** Where the last sealed batch ended. */
  #sealed: Checkpoint = { height: 0, anchor: null, time: null, mappingState: {} };

  constructor(manifest: ChainManifest, family: MappingFamily, index: number, parts: RunnerParts) {
    const { chainId } = manifest;
    const { host, store, watch, stopwatch, env, wake } = parts;
    this.chainId = chainId;
    this.#parts = parts;
    this.#index = index;
    this.#firstHeight = firstHeight(manifest);
    this.reader = createChainReader(family.model, manifest, {
      ask: (request) => host.call("askSync", [chainId, request]),
      askNow: (request) => stopwatch.blockOnEndpoints(() => host.callNow("askSync", [chainId, request])),
    });
    this.feed = new Feed(chainId, host, this.reader, wake);
    const logger = log.child({ chain: chainId });
    const onCall = (handlerKey: number): void => watch.enterCall(handlerKey);
    const storeReads = (): Promise<void> | undefined => store.unfinished();
    this.mapping = createMapping({
      manifest,
      family,
      store: store.forHandlers,
      storeReads,
      effects: parts.effects,
      chain: this.reader,
      logger,
      env,
      onCall,
    });
  }

  /** Whether the database's checkpoint is not the one that this chain last committed. */
  wasMoved({ height }: Checkpoint): boolean {
    return height !== this.#committed?.height;
  }

  /** Goes on from the database's checkpoint, with the bundle loaded afresh. */
  async resume(checkpoint: Checkpoint, newStream: boolean): Promise<void> {
    if (!this.#sources) {
      const { ordinal, sources } = await this.#parts.host.call("readChain", [this.chainId]);
      this.#firstStamp = ordinal * STAMPS_PER_CHAIN;
      this.#sources = sources;
    }
    this.#sources = this.#sources.filter(({ startBlock }) => startBlock <= checkpoint.height);
    this.mapping.reset(this.#sources, structuredClone(checkpoint.mappingState));
    if (newStream || this.wasMoved(checkpoint)) await this.feed.reopen(checkpoint);
    else this.feed.replay(checkpoint);
    this.#committed = this.#sealed = checkpoint;
    this.#firstBlock = undefined;
  }

  /** Runs the block that the feed has next. */
  async runBlock(): Promise<void> {
    const { store, watch } = this.#parts;
    const { segment, nextTime: time } = this.feed;
    const block = segment?.take();
    if (!segment || !block) return;
    watch.enterBlock(this.#index, block.height);
    const version = { stamp: this.#firstStamp + block.height, time };
    store.beginBlock(version, this.mapping.lookahead);
    try {
      const calls = await this.mapping.runBlock(block, segment);
      this.events += calls;
      // A block that called no handler read no row, so it is in order whenever it runs.
      if (calls > 0) this.#firstBlock ??= version;
    } finally {
      watch.leaveBlock();
    }
    this.feed.passed(block);
  }

  seal(): Batch["advances"][number] {
    const { position, atHead } = this.feed;
    const [before, firstBlock] = [this.#sealed, this.#firstBlock];
    this.#firstBlock = undefined;
    this.#sealed = { ...position, mappingState: structuredClone(this.mapping.state()) };
    this.feed.seal();
    return {
      chainId: this.chainId,
      before,
      after: this.#sealed,
      atHead,
      firstBlock,
      sources: this.mapping.takeNewSources(),
      processedBlocks: Math.max(0, position.height - this.#firstHeight + 1),
    };
  }

  confirm({ after, sources, atHead }: Batch["advances"][number]): void {
    this.following ||= atHead;
    this.#committed = after;
    for (const source of sources) this.#sources?.push(source);
    this.feed.committed(after.height);
  }
}
