// A small indexer around a real ChainSync, which keeps what it is given in memory.

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { openBridge, serve } from "../../src/common/bridge.js";
import { EvmBlock } from "../../src/families/evm/sync/block.js";
import { model } from "../../src/families/evm/sync/model.js";
import type { ChainLog } from "../../src/families/evm/sync/types.js";
import type { ChainManifest, DataSource, Handler, Template } from "../../src/project/manifest.js";
import { createChainSync } from "../../src/sync/chain-sync.js";
import { createChainReader } from "../../src/sync/reader.js";
import type {
  BlockRef,
  BlockStream,
  ChainReader,
  ChainSync,
  PackedSegment,
  Segment,
  StreamEvent,
  SyncOptions,
} from "../../src/sync/types.js";
import { type ChainOptions, TestChain, TOKEN, TRANSFER } from "../support/chain.js";
import { type RpcCall, type RpcServer, type ServerOptions, serveChain } from "../support/rpc-server.js";

export const logHandler = (topic = TRANSFER, key = 0): Handler => ({ kind: "log", key, name: "log", topics: [topic] });

export function source(settings: Partial<DataSource> = {}): DataSource {
  return { address: TOKEN, startBlock: 1, assets: {}, mappingFile: "", handlers: [logHandler()], ...settings };
}

export function template(name: string, handlers: Handler[], settings: Partial<Template> = {}): Template {
  return { name, assets: {}, mappingFile: "", handlers, ...settings };
}

/** The server also lists every call. */
export async function startNode(chainOptions: ChainOptions = {}, options: ServerOptions = {}) {
  const chain = new TestChain(chainOptions);
  const calls: RpcCall[] = [];
  const server = await serveChain(chain, {
    ...options,
    intercept(request) {
      calls.push(...request.calls);
      return options.intercept?.(request);
    },
  });
  onTestFinished(() => server.close());
  const count = (method: string) => calls.filter((call) => call.method === method).length;
  return { chain, server, calls, count, forget: () => void calls.splice(0) };
}

export interface Setup {
  manifest?: Partial<ChainManifest>;
  options?: Partial<SyncOptions>;
  url?: string;
  onBlock?(block: EvmBlock, segment: Segment, reader: ChainReader): unknown;
}

export async function connect(server: RpcServer, { manifest: settings, options, url = server.url }: Setup = {}) {
  const manifest: ChainManifest = {
    ...{ file: "project.yaml", root: "", schemaFile: "", chainId: "1", endpoints: [{ url }], bypassBlocks: [] },
    ...{ dataSources: [source()], templates: [], runnerOptions: {}, reindex: {}, immuneTables: [], jobs: [] },
    ignored: [],
    ...settings,
  };
  const warnings: string[] = [];
  const logger = pino({ level: "warn" }, { write: (line) => void warnings.push(JSON.parse(line).msg) });
  const sync = createChainSync(manifest, { unfinalizedBlocks: true, needsTimes: false, ...options }, logger);
  onTestFinished(() => sync.close());
  const { genesisHash } = await sync.connect();
  return { sync, manifest, warnings, genesisHash };
}

export const logKey = (hash: string, log: Pick<ChainLog, "address" | "topics" | "data"> & { logIndex: unknown }) =>
  [hash, Number(log.logIndex), log.address, log.data, ...log.topics].join();

/** What an indexer must have been given for `from..to`. */
export function canonicalLogs(chain: TestChain, from = 1, to = chain.head, wanted = (_: string) => true): string[] {
  const heights = Array.from({ length: to - from + 1 }, (_, i) => from + i);
  const logs = heights.flatMap((height) => chain.logs(height)).filter((log) => wanted(log.address));
  return logs.map((log) => logKey(log.blockHash, log));
}

export class Follower {
  readonly sync: ChainSync;
  readonly reader: ChainReader;
  readonly warnings: string[];
  blocks: EvmBlock[] = [];
  readonly events: StreamEvent[] = [];
  known: BlockRef[] = [];
  final: BlockRef | undefined;
  height: number;
  ended = false;
  requests = 0;
  readonly #first: number;
  readonly #onBlock: Setup["onBlock"];
  #stream: BlockStream | undefined;
  #pending: Promise<StreamEvent> | undefined;

  constructor({ sync, manifest, warnings }: Awaited<ReturnType<typeof connect>>, onBlock: Setup["onBlock"]) {
    this.sync = sync;
    this.warnings = warnings;
    this.#onBlock = onBlock;
    this.height = this.#first = Math.min(...manifest.dataSources.map((each) => each.startBlock)) - 1;
    this.reader = createChainReader(model, manifest, {
      ask: async (request) => {
        if ((request as { kind: string }).kind === "complete") this.requests++;
        return structuredClone(await sync.serve(structuredClone(request)));
      },
      askNow: () => {
        throw new Error("A part was missing, and this thread cannot wait for it.");
      },
    });
  }

  get logs(): string[] {
    return this.blocks.flatMap((block) => block.logs.map((log) => logKey(block.hash, log)));
  }

  get segments(): PackedSegment[] {
    return this.events.flatMap((event) => (event.kind === "segment" ? event.segment : []));
  }

  get reorgs(): StreamEvent[] {
    return this.events.filter((event) => event.kind === "reorg");
  }

  /** Takes over what another one has stored, as a restart does. */
  resumeFrom({ blocks, known, final, height }: Follower): this {
    return Object.assign(this, { blocks: [...blocks], known: [...known], final, height });
  }

  reopen(): void {
    this.#stream?.close();
    this.#pending?.catch(() => {});
    this.#stream = this.#pending = undefined;
  }

  /** Undefined if no event comes in that time. */
  async step(millis?: number): Promise<StreamEvent | undefined> {
    this.#stream ??= this.sync.open({
      after: this.height,
      known: [...(this.final ? [this.final] : []), ...this.known],
    });
    this.#pending ??= this.#stream.next();
    const timeout = new Promise<undefined>((resolve) => millis && setTimeout(resolve, millis));
    const event = await Promise.race([this.#pending, timeout]);
    if (!event) return undefined;
    this.#pending = undefined;
    this.events.push(event);
    if (event.kind === "segment") await this.#run(event.segment);
    else if (event.kind === "final") this.#finalize(event.block);
    else if (event.kind === "reorg") this.#undo(event.ancestor);
    else this.ended = true;
    return event;
  }

  async until(done: () => boolean): Promise<this> {
    while (!done()) await this.step(50);
    return this;
  }

  toEnd(): Promise<this> {
    return this.until(() => this.ended);
  }

  toHead(chain: TestChain): Promise<this> {
    return this.until(() => (this.known.at(-1) ?? this.final)?.hash === chain.hash(chain.head));
  }

  async #run(packed: PackedSegment): Promise<void> {
    if (packed.from !== this.height + 1) throw new Error(`Segment ${packed.from} follows ${this.height}.`);
    const segment = this.reader.read(packed, this.height);
    const taken: EvmBlock[] = [];
    try {
      await segment.complete();
      for (let access = segment.take(); access; access = segment.take()) {
        const block = new EvmBlock(access);
        await this.#onBlock?.(block, segment, this.reader);
        taken.push(block);
      }
    } catch (error) {
      if ((error as { code?: string }).code !== "block-unavailable") throw error;
      this.reader.takeFailure();
      return this.reopen();
    }
    this.blocks = this.blocks.concat(taken);
    this.height = segment.to;
    if (segment.to < packed.to) this.reopen();
    else if (packed.last && packed.final) this.#finalize(packed.last);
    else if (packed.last) this.known.push(packed.last);
  }

  #finalize(block: BlockRef): void {
    this.final = block;
    this.known = this.known.filter((ref) => ref.height > block.height);
  }

  #undo(ancestor: BlockRef | undefined): void {
    if (!ancestor && this.final) throw new Error("The reorg is deeper than the final block.");
    this.height = ancestor?.height ?? this.#first;
    this.known = this.known.filter((ref) => ref.height <= this.height);
    this.blocks = this.blocks.filter((block) => block.height <= this.height);
    this.reopen();
  }
}

export async function follow(server: RpcServer, setup: Setup = {}): Promise<Follower> {
  const follower = new Follower(await connect(server, setup), setup.onBlock);
  onTestFinished(() => follower.reopen());
  return follower;
}

/** Mines until the test ends, or the returned function is called. */
export function keepMining(millis: number, mine: () => void): () => void {
  const timer = setInterval(mine, millis);
  onTestFinished(() => clearInterval(timer));
  return () => clearInterval(timer);
}

/**
 * Runs `handler` for each block up to the end on a thread of its own, where a miss can wait, and returns what it gave
 * other than undefined. It travels as text, so it can use nothing from around it.
 */
export async function runOnThread(server: RpcServer, setup: Setup, handler: (block: EvmBlock) => unknown) {
  const { sync, manifest } = await connect(server, setup);
  const stream = sync.open({ after: manifest.dataSources[0].startBlock - 1, known: [] });
  const bridge = openBridge();
  let misses = 0;
  const service = {
    next: () => stream.next(),
    ask(request: { kind: string }) {
      if (request.kind === "parts") misses++;
      return sync.serve(request);
    },
  };
  serve(bridge.near, service);
  const worker = new Worker(new URL("./reader-thread.mjs", import.meta.url), {
    workerData: { manifest, handler: String(handler), end: bridge.far },
    transferList: bridge.transferList,
  });
  onTestFinished(async () => void (await worker.terminate()));
  const [outcome] = await once(worker, "message");
  await sync.close();
  return { ...(outcome as { results: unknown[]; failure?: string }), misses };
}
