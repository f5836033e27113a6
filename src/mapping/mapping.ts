// Runs a chain's handlers, block by block. The chain's family says which are called, and with what.

import type { BlockAccess } from "../chain/blocks.js";
import type { ChainRuntime, Matcher, Trigger, Triggers } from "../chain/runtime.js";
import { ChainloomError, messageOf } from "../common/errors.js";
import { loadFamily } from "../families/index.js";
import type { ChainManifest, DynamicSource, Template } from "../project/manifest.js";
import type { Lookahead } from "../store/types.js";
import type { SegmentAhead } from "../sync/types.js";
import { readDynamicSource, versionsOf } from "./dynamic-sources.js";
import { noteBlockRead } from "./effects/early-fetches.js";
import { type EffectCall, Effects } from "./effects/effects.js";
import { createGlobals, type Globals, useGlobals } from "./globals.js";
import { type BoundHandler, Handlers } from "./handlers.js";
import { PendingWork } from "./pending-work.js";
import type { HandlerTiming, Mapping, MappingFamily, MappingOptions, MappingState } from "./types.js";

export async function loadMappingFamily({ family }: Pick<ChainManifest, "family">): Promise<MappingFamily> {
  return {
    rules: await loadFamily(family, "manifest"),
    model: await loadFamily(family, "model"),
    runtime: await loadFamily(family, "runtime"),
  };
}

export function createMapping(options: MappingOptions): Mapping {
  return new ChainMapping(options);
}

const DONE = Promise.resolve();

class ChainMapping implements Mapping {
  readonly lookahead: Lookahead = {
    current: () => this.#triggers?.current?.(),
    upcoming: (after) => this.#triggers?.upcoming?.(after) ?? { events: [], through: after },
  };

  readonly #options: MappingOptions;
  readonly #work: PendingWork;
  readonly #effects: Effects;
  readonly #handlers: Handlers;
  readonly #runtime: ChainRuntime;
  #matcher: Matcher;
  #globals: Globals;
  #newSources: DynamicSource[] = [];
  /** Asked for while no block was being handled, by code that nothing awaited. They start with the next block. */
  #lateSources: [name: string, args: unknown][] = [];
  #unfetchedSources = false;
  #loadedBefore = false;
  /** Why a source could not be created. It fails the handler, whether or not that awaited the creation. */
  #refusal: unknown;

  /** The block being handled, or else the last one. */
  #block: BlockAccess | undefined;
  #triggers: Triggers | undefined;

  constructor(options: MappingOptions) {
    const { manifest, family, chain, logger, env } = options;
    this.#options = options;
    this.#work = new PendingWork(() => options.storeReads?.());
    this.#effects = options.effects ?? new Effects(logger);
    this.#effects.runAhead.silences(logger);
    this.#handlers = new Handlers(manifest, env);
    const request: typeof chain.request = (...call) => {
      noteBlockRead();
      return this.#work.track(chain.request(...call));
    };
    this.#runtime = family.runtime.forChain({
      manifest,
      logger,
      handlers: this.#handlers,
      chain: { ...chain, request },
      work: this.#work,
      block: () => {
        noteBlockRead();
        if (!this.#block) throw new Error("No block is being handled yet. Read from the chain inside a handler.");
        return this.#block;
      },
    });
    this.#matcher = this.#runtime.createMatcher();
    this.#globals = this.#createGlobals();
  }

  reset(sources: DynamicSource[], state: MappingState): void {
    this.#matcher = this.#runtime.createMatcher();
    for (const processor of this.#handlers.processors.values()) processor.reset();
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

  async runBlock(block: BlockAccess, segment: SegmentAhead): Promise<number> {
    useGlobals(this.#globals);
    this.#block = block;
    const { runAhead } = this.#effects;
    let calls = 0;
    try {
      if (this.#lateSources.length > 0 || this.#handlers.cursors.size > 0) await this.#prepare(block, segment);
      // An await costs more than matching does, so only a family that has to wait gets one.
      const opened = this.#matcher.open(block, segment);
      const triggers = opened instanceof Promise ? await opened : opened;
      this.#triggers = triggers;
      let next = triggers.next();
      let trigger = next instanceof Promise ? await next : next;
      while (trigger) {
        const { handler, argument } = trigger;
        this.#options.onCall(handler.spec.key);
        const started = handler.sampled ? performance.now() : undefined;
        try {
          await (runAhead.isArmed ? this.#callArmed(handler, argument) : handler.call(argument));
          if (this.#work.usesChain) await this.#work.finish();
          if (this.#refusal) throw this.#refusal;
        } catch (error) {
          // Work that outlived the block would write into the next batch.
          await this.#work.finish().catch(() => {});
          if (!runAhead.isOn) throw this.#failure(error, handler, triggers);
        }
        if (started !== undefined) handler.addSample(performance.now() - started);
        calls++;
        if (this.#unfetchedSources) await this.#takeInSources(triggers, segment);
        next = triggers.next();
        trigger =
          (next instanceof Promise ? await next : next) ?? (await this.#finishBlock(handler, triggers, segment));
      }
      return calls;
    } finally {
      this.#triggers = undefined;
    }
  }

  settle(): Promise<void> {
    return this.#work.finish().catch(() => {});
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

  /** Apart from `runBlock`, where a closure would cost every call an allocation. */
  #callArmed(handler: BoundHandler, argument: object): Promise<unknown> {
    return this.#effects.runAhead.call(() => handler.call(argument));
  }

  async #prepare(block: BlockAccess, segment: SegmentAhead): Promise<void> {
    for (const cursor of this.#handlers.cursors.values()) {
      const isDue = cursor.position === undefined && cursor.startBlock <= block.height;
      if (isDue) await cursor.start(block, (height) => this.#runtime.timeAt(height));
    }
    while (this.#lateSources.length > 0) {
      for (const [name, args] of this.#lateSources.splice(0)) this.#createSource(name, args, block.height);
      await segment.complete();
    }
  }

  /** Handlers that do not use the chain get no wait after each call, so their unawaited work ends here, and may add a source. */
  async #finishBlock(last: BoundHandler, triggers: Triggers, segment: SegmentAhead): Promise<Trigger | undefined> {
    try {
      await this.#work.finish();
      if (this.#refusal) throw this.#refusal;
    } catch (error) {
      throw this.#failure(error, last, triggers);
    }
    if (this.#unfetchedSources) await this.#takeInSources(triggers, segment);
    return triggers.next();
  }

  async #takeInSources(triggers: Triggers, segment: SegmentAhead): Promise<void> {
    while (this.#unfetchedSources) {
      this.#unfetchedSources = false;
      await segment.complete();
    }
    triggers.refresh?.();
  }

  #failure(error: unknown, handler: BoundHandler, triggers: Triggers): ChainloomError {
    const where = `on chain ${this.#options.manifest.chainId}, in ${triggers.place()}`;
    const message = `The handler ${handler.spec.name} failed ${where}.\n${handler.bundle.describe(error)}`;
    return new ChainloomError("handler-failed", message, { cause: error });
  }

  #createGlobals(): Globals {
    const { manifest, store, logger } = this.#options;
    const createDynamicDatasource = (name: string, args: unknown): Promise<void> => {
      if (this.#triggers && this.#block) this.#createSource(name, args, this.#block.height);
      else this.#lateSources.push([name, args]);
      return DONE;
    };
    const effect = (name: string, input: unknown, fetcher: EffectCall["fetcher"], options?: object): Promise<unknown> =>
      this.#effects.call({ name, input, fetcher, options }, this.#work);
    const common = { store, logger, chainId: manifest.chainId, createDynamicDatasource, effect };
    return createGlobals(common, this.#runtime.createGlobals());
  }

  #createSource(templateName: string, args: unknown, startBlock: number): void {
    try {
      const { manifest, family } = this.#options;
      const source = readDynamicSource(manifest, family.rules, { templateName, args, startBlock });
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

  /** A processor tells its instances apart, so the family gives their inputs once for all of them. */
  #addInstance(template: Template, source: DynamicSource): boolean {
    const processor = this.#handlers.processors.get(template);
    if (!processor) return this.#matcher.add(template, source);
    if (!processor.addInstance(source.args)) return false;
    this.#matcher.add(template, { ...source, args: {} });
    return true;
  }

  /** A source outlives the version of the project that created it. False for a repeat. */
  #addSource(source: DynamicSource): boolean {
    let isNew = false;
    for (const template of versionsOf(this.#options.manifest, source.templateName)) {
      const { version, endBlock = Infinity } = template;
      const startBlock = Math.max(source.startBlock, version?.fromBlock ?? 0);
      if (version && startBlock > endBlock) continue;
      if (this.#addInstance(template, { ...source, startBlock })) isNew = true;
    }
    return isNew;
  }
}
