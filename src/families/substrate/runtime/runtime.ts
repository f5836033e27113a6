// Start here. `BlockTriggers` has the order of calls, `BlockView` the handlers' arguments, and `api/` the state reads.

import { readFileSync } from "node:fs";
import { LRUCache } from "lru-cache";
import type { BlockAccess } from "../../../chain/blocks.js";
import type { ChainRuntime, FamilyRuntime, Matcher, RuntimeContext, Triggers } from "../../../chain/runtime.js";
import { mappingFilesOf, sourcesOf } from "../../../project/manifest.js";
import type { SegmentAhead } from "../../../sync/types.js";
import { loadChainTypes } from "../chain-types.js";
import type { Item } from "../items.js";
import type { SubstrateManifest, SubstrateSource } from "../manifest/types.js";
import { crypto } from "../polkadot.js";
import { DESCRIBE_RUNTIME, READ_TIME, RUNTIME_PART } from "../protocol.js";
import type { RuntimeDescription } from "../scale/registry.js";
import { createApi } from "./api/api.js";
import type { NamedBlock } from "./api/sections.js";
import { createUnsafeApi, type UnsafeApi } from "./api/unsafe-api.js";
import { Decoder } from "./decoder.js";
import { once } from "./lazy.js";
import { BlockTriggers, type Target, type TriggerContext } from "./triggers.js";

/** A registry takes tens of megabytes. The second serves a reorg across an upgrade. */
const MAX_DECODERS = 2;

class SubstrateRuntime implements ChainRuntime<SubstrateManifest> {
  readonly #context: RuntimeContext<SubstrateManifest>;
  readonly #chainTypes = once(() => loadChainTypes(this.#context.manifest));
  readonly #decoders = new LRUCache<string, Decoder>({ max: MAX_DECODERS });
  readonly #triggerContext: TriggerContext;
  #current: Decoder | undefined;
  #unsafeApi: UnsafeApi | undefined;

  constructor(context: RuntimeContext<SubstrateManifest>) {
    this.#context = context;
    this.#triggerContext = {
      chainId: context.manifest.chainId,
      handlerKey: 0,
      fail(error) {
        this.failure ??= error;
        return error;
      },
    };
  }

  createMatcher(): Matcher<SubstrateManifest> {
    const { manifest, handlers, chain } = this.#context;
    const targetsOf = (source: SubstrateSource, startBlock: number): Target[] =>
      handlers
        .of(source)
        .map((handler) => ({ handler, startBlock, endBlock: source.endBlock ?? Number.POSITIVE_INFINITY }));
    const targets = manifest.dataSources.flatMap((source) => targetsOf(source, source.startBlock));
    const instances = new Set<string>();
    const needsUnsafeApi = once(() => this.#needsUnsafeApi());
    return {
      add(template, { args, startBlock }) {
        const instance = JSON.stringify([template.name, args]);
        if (instances.has(instance)) return false;
        instances.add(instance);
        targets.push(...targetsOf(template, startBlock));
        chain.watch(template.name, undefined, startBlock);
        return true;
      },
      open: (block, segment) =>
        this.#open(block as BlockAccess<Item>, segment as SegmentAhead<Item>, targets, needsUnsafeApi()),
    };
  }

  createGlobals(): Record<string, unknown> {
    const { chain, block } = this.#context;
    const current = (): Decoder => {
      if (!this.#current) throw new Error("No block is being handled yet. Use api inside a handler.");
      return this.#current;
    };
    const unsafeApi = (): object | undefined => this.#unsafeApi?.value;
    return {
      api: createApi(current, {
        block,
        request: <Result>(method: string, params: unknown[]) =>
          chain.request(method, params, block()) as Promise<Result>,
        decoderOf: (id, ran) => this.#decoderOf(id, ran),
      }),
      get unsafeApi() {
        return unsafeApi();
      },
    };
  }

  async timeAt(height: number): Promise<number> {
    return Math.floor(Number(await this.#context.chain.request(READ_TIME, [height])) / 1000);
  }

  #open(
    block: BlockAccess<Item>,
    segment: SegmentAhead<Item>,
    targets: Target[],
    needsUnsafeApi: boolean,
  ): Triggers | Promise<Triggers> {
    const open = (decoder: Decoder): Triggers => {
      this.#current = decoder;
      return new BlockTriggers(block, segment, decoder, targets, this.#triggerContext);
    };
    const key = targets.find(({ handler }) => handler.spec.kind === "block")?.handler.spec.key ?? 0;
    const decoder = this.#decoderOf(
      block.items[0]?.runtime ?? block.partNow(RUNTIME_PART, key).bytes.toString(),
      block,
    );
    const opened = decoder instanceof Decoder ? open(decoder) : decoder.then(open);
    return needsUnsafeApi ? Promise.resolve(opened).finally(() => this.#updateUnsafeApi()) : opened;
  }

  #decoderOf(id: string, block: NamedBlock): Decoder | Promise<Decoder> {
    return this.#decoders.get(id) ?? this.#loadDecoder(id, block);
  }

  async #loadDecoder(id: string, { height, hash }: NamedBlock): Promise<Decoder> {
    const description = await this.#context.chain.request(DESCRIBE_RUNTIME, [id, height, hash]);
    // Without its WebAssembly, polkadot.js hashes several times slower.
    await crypto.cryptoWaitReady();
    const decoder = new Decoder(description as RuntimeDescription, this.#chainTypes());
    this.#decoders.set(id, decoder);
    return decoder;
  }

  /**
   * `unsafeApi` needs its runtime awaited before a handler reads it, which is done only for processors and for code
   * that names it.
   */
  #needsUnsafeApi(): boolean {
    const chains = [this.#context.manifest];
    const namesIt = (file: string): boolean => readFileSync(file).includes("unsafeApi");
    return sourcesOf(chains).some(({ custom }) => custom) || mappingFilesOf(chains).some(namesIt);
  }

  /** `unsafeApi` has the runtime of the head, and so is made anew when the blocks being handled reach a later one. */
  async #updateUnsafeApi(): Promise<void> {
    if (this.#unsafeApi && this.#unsafeApi.specVersion >= (this.#current?.description.version.specVersion ?? 0)) return;
    const { chain, manifest } = this.#context;
    const request = <Result>(method: string, params: unknown[]) => chain.request(method, params) as Promise<Result>;
    this.#unsafeApi = await createUnsafeApi(
      { request, decoderOf: (id, ran) => this.#decoderOf(id, ran) },
      manifest.chainId,
    );
  }
}

export const runtime: FamilyRuntime<SubstrateManifest> = { forChain: (context) => new SubstrateRuntime(context) };
