// Runs a chain's handlers. Start here; `BlockWalk` has the order of calls, and `views/` the handlers' arguments.

import { ChainloomError, messageOf } from "../common/errors.js";
import { inputOf } from "../families/evm/manifest/matching.js";
import { readSourceArgs } from "../families/evm/manifest/source-args.js";
import type { EvmManifest } from "../families/evm/manifest/types.js";
import type { Lookahead } from "../store/types.js";
import type { ChainBlock, SegmentAhead } from "../sync/types.js";
import { createGlobals } from "./globals/globals.js";
import { type Globals, useGlobals } from "./globals/install.js";
import { Handlers } from "./handlers.js";
import { createLookahead } from "./lookahead.js";
import { PendingWork } from "./pending-work.js";
import { Sources, type Target } from "./sources.js";
import type { DynamicSource, HandlerTiming, Mapping, MappingOptions, MappingState } from "./types.js";
import { BlockView, type Turn } from "./views/block.js";
import { Log } from "./views/log.js";
import { BlockWalk } from "./walk.js";

export function createMapping(options: MappingOptions): Mapping {
  return new ChainMapping(options);
}

const DONE = Promise.resolve();

class ChainMapping implements Mapping, Turn {
  handlerKey = 0;
  readonly light: boolean;
  readonly lookahead: Lookahead;
  readonly work: PendingWork;

  readonly #options: MappingOptions;
  readonly #handlers: Handlers;
  #sources: Sources;
  #globals: Globals;
  #newSources: DynamicSource[] = [];
  /** Asked for while no block was being handled, by code that nothing awaited. They start with the next block. */
  #lateSources: [name: string, args: unknown][] = [];
  #unfetchedSources = false;
  #loadedBefore = false;
  /** The templates of which the log has said that they pass over earlier logs. */
  readonly #reportedTemplates = new Set<string>();
  /** Why a source could not be created. It fails the handler, whether or not that awaited the creation. */
  #refusal: unknown;

  /** The block being handled, or else the last one. */
  #block: ChainBlock | undefined;
  #segment: SegmentAhead | undefined;
  #walk: BlockWalk | undefined;
  #target: Target | undefined;
  #views: BlockView[] = [];

  constructor(options: MappingOptions) {
    this.#options = options;
    this.work = new PendingWork(() => options.storeReads?.());
    this.#handlers = new Handlers(options.manifest, options.env);
    this.#sources = new Sources(options.manifest as EvmManifest, this.#handlers);
    this.#globals = this.#createGlobals();
    this.lookahead = createLookahead(options.manifest.chainId, () => {
      const [walk, segment, target] = [this.#walk, this.#segment, this.#target];
      return walk && segment && target && { walk, segment, target, sources: this.#sources };
    });
    this.light = options.manifest.runnerOptions.skipTransactions === true && this.#handlers.onlyLogs;
  }

  reset(sources: DynamicSource[], state: MappingState): void {
    this.#sources = new Sources(this.#options.manifest as EvmManifest, this.#handlers);
    for (const source of sources) this.#restoreSource(source);
    this.#newSources = [];
    this.#lateSources = [];
    this.#unfetchedSources = false;
    this.#refusal = undefined;
    this.#block = undefined;
    this.#globals = this.#createGlobals();
    useGlobals(this.#globals);
    this.#handlers.load(state);
    // Working SubQuery projects name handlers that they lack, for events that never come.
    for (const problem of this.#loadedBefore ? [] : this.#handlers.problems()) {
      this.#options.logger.warn(`${problem} The chain will stop at the first block that needs it.`);
    }
    this.#loadedBefore = true;
  }

  async runBlock(block: ChainBlock, segment: SegmentAhead): Promise<number> {
    useGlobals(this.#globals);
    this.#block = block;
    this.#segment = segment;
    this.#views = [];
    let calls = 0;
    try {
      if (this.#lateSources.length > 0 || this.#handlers.cursors.size > 0) await this.#prepare(block, segment);
      const walk = new BlockWalk(block, this.#sources);
      this.#walk = walk;
      for (let target = walk.next(); target; target = walk.next() ?? (await this.#finishBlock(walk, segment))) {
        const argument = this.#argumentFor(target, walk);
        if (!argument) continue;
        const { handler } = target;
        this.#target = target;
        this.handlerKey = handler.spec.key;
        this.#options.onCall(handler.spec.key);
        const started = handler.sampled ? performance.now() : undefined;
        try {
          await handler.call(argument);
          if (this.work.usesChain) await this.work.finish();
          if (this.#refusal) throw this.#refusal;
        } catch (error) {
          // Work that outlived the block would write into the next batch.
          await this.work.finish().catch(() => {});
          throw this.#failure(error, target, walk);
        }
        if (started !== undefined) handler.addSample(performance.now() - started);
        calls++;
        if (this.#unfetchedSources) await this.#takeInSources(walk, segment);
      }
      return calls;
    } finally {
      this.#segment = undefined;
      this.#walk = undefined;
      this.#target = undefined;
    }
  }

  takeNewSources(): DynamicSource[] {
    return this.#newSources.splice(0);
  }

  state(): MappingState {
    return this.#handlers.state();
  }

  timings(): Record<string, HandlerTiming> {
    return this.#handlers.timings();
  }

  async #prepare(block: ChainBlock, segment: SegmentAhead): Promise<void> {
    for (const cursor of this.#handlers.cursors.values()) {
      const isDue = cursor.position === undefined && cursor.startBlock <= block.height;
      if (isDue) await cursor.start(block, this.#options.chain);
    }
    while (this.#lateSources.length > 0) {
      for (const [name, args] of this.#lateSources.splice(0)) this.#createSource(name, args, block.height);
      await segment.complete();
    }
  }

  /** Handlers that do not use the chain are spared a wait after each call, so their leftovers end here, and may add a target. */
  async #finishBlock(walk: BlockWalk, segment: SegmentAhead): Promise<Target | undefined> {
    try {
      await this.work.finish();
      if (this.#refusal) throw this.#refusal;
    } catch (error) {
      throw this.#target ? this.#failure(error, this.#target, walk) : error;
    }
    if (this.#unfetchedSources) await this.#takeInSources(walk, segment);
    return walk.next();
  }

  async #takeInSources(walk: BlockWalk, segment: SegmentAhead): Promise<void> {
    while (this.#unfetchedSources) {
      this.#unfetchedSources = false;
      await segment.complete();
      walk.widen();
    }
    for (const { template, log, target } of walk.catchUp()) {
      if (this.#reportedTemplates.has(template.name)) continue;
      this.#reportedTemplates.add(template.name);
      this.#options.logger.warn(
        `${target.handler.spec.name} was not called for a log of ${log.address} in ${placeOf({ block: walk.block, log })}: ` +
          `it came before the "${template.name}" source was created. More of these are passed over without a message. ` +
          'To get them, give the template "wholeBlock: true".',
      );
    }
  }

  /** Undefined for an item that begins like an event or function of the ABI, but does not decode as it. */
  #argumentFor(target: Target, { block, log, transaction }: BlockWalk): object | undefined {
    const { contract, handler } = target;
    const view = this.#viewOf(block, target);
    if (log) {
      const decoded = contract.decodeLog(log.topics, log.data);
      if (!decoded && contract.hasEvent(log.topics)) return this.#skip(target, "event");
      const argument = view.log(log);
      if (decoded) Log.listArgs(argument, decoded);
      return argument;
    }
    if (!transaction) return view.value;
    const input = inputOf(transaction);
    const decoded = contract.decodeCall(input);
    const wantsFunction = handler.spec.kind === "transaction" && handler.spec.filter?.inputPrefix;
    if (!decoded && wantsFunction && contract.hasFunction(input)) return this.#skip(target, "function");
    const argument = view.transaction(transaction);
    argument.listArgs(decoded);
    return argument.value;
  }

  #viewOf(block: ChainBlock, { contract }: Target): BlockView {
    for (const view of this.#views) if (view.contract === contract) return view;
    const view = new BlockView(block, contract, this);
    this.#views.push(view);
    return view;
  }

  #skip({ handler }: Target, kind: "event" | "function"): undefined {
    if (handler.skipped++ > 0 || !this.#walk) return;
    this.#options.logger.warn(
      `${handler.spec.name} was not called for ${placeOf(this.#walk)}: it has the signature of the ABI's ${kind}, but ` +
        `does not decode as it${kind === "event" ? ", like an ERC-721 Transfer against an ERC-20 ABI" : ""}. ` +
        "More of these are skipped and counted without a message. If you want them, check the ABI.",
    );
  }

  #failure(error: unknown, { handler }: Target, walk: BlockWalk): ChainloomError {
    const where = `on chain ${this.#options.manifest.chainId}, in ${placeOf(walk)}`;
    const message = `The handler ${handler.spec.name} failed ${where}.\n${handler.bundle.describe(error)}`;
    return new ChainloomError("handler-failed", message, { cause: error });
  }

  #createGlobals(): Globals {
    const currentBlock = (): ChainBlock => {
      if (!this.#block) throw new Error("No block is being handled yet. Read from the chain inside a handler.");
      return this.#block;
    };
    const { chain } = this.#options;
    const request: typeof chain.request = (...call) => this.work.track(chain.request(...call));
    return createGlobals({ ...this.#options, chain: { ...chain, request } }, currentBlock, (name, args) => {
      if (this.#walk) this.#createSource(name, args, this.#walk.block.height);
      else this.#lateSources.push([name, args]);
      return DONE;
    });
  }

  #createSource(templateName: string, args: unknown, startBlock: number): void {
    try {
      const source = { templateName, args: readSourceArgs(this.#sources.template(templateName), args), startBlock };
      if (!this.#addSource(source)) return;
      this.#newSources.push(source);
      this.#unfetchedSources = true;
    } catch (error) {
      this.#refusal ??= error;
    }
  }

  #restoreSource(source: DynamicSource): void {
    try {
      this.#addSource(source);
    } catch (error) {
      throw new ChainloomError(
        "template-missing",
        `A source created at block ${source.startBlock} no longer fits ${this.#options.manifest.file}. ` +
          `${messageOf(error)} Put the template back, or reindex.`,
      );
    }
  }

  #addSource(source: DynamicSource): boolean {
    const added = this.#sources.addDynamic(source);
    if (added) this.#options.chain.watch(source.templateName, added.address, source.startBlock);
    return added !== undefined;
  }
}

function placeOf({ block, log, transaction }: Pick<BlockWalk, "block"> & Partial<BlockWalk>): string {
  if (log) return `block ${block.height}, transaction ${log.transactionHash}, log ${log.logIndex}`;
  return transaction ? `block ${block.height}, transaction ${transaction.hash}` : `block ${block.height}`;
}
