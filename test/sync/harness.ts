// An EVM node, and a follower of it.

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { openBridge, serve } from "../../src/common/bridge.js";
import type { EvmDataSource, EvmHandler, EvmManifest, EvmTemplate } from "../../src/families/evm/manifest/types.js";
import { EvmBlock } from "../../src/families/evm/sync/block.js";
import { model } from "../../src/families/evm/sync/model.js";
import type { ChainLog } from "../../src/families/evm/sync/types.js";
import { createChainSync } from "../../src/sync/chain-sync.js";
import { createChainReader } from "../../src/sync/reader.js";
import type { ChainReader, Segment, SyncOptions } from "../../src/sync/types.js";
import { BlockFollower } from "../contract/follower.js";
import { type ChainOptions, TestChain, TOKEN, TRANSFER } from "../support/chain.js";
import { fakeManifest } from "../support/manifest.js";
import { type RpcCall, type RpcServer, type ServerOptions, serveChain } from "../support/rpc-server.js";

export const logHandler = (topic = TRANSFER, key = 0): EvmHandler => ({
  kind: "log",
  key,
  name: "log",
  topics: [topic],
});

export function source(settings: Partial<EvmDataSource> = {}): EvmDataSource {
  return { address: TOKEN, startBlock: 1, assets: {}, mappingFile: "", handlers: [logHandler()], ...settings };
}

export function template(name: string, handlers: EvmHandler[], settings: Partial<EvmTemplate> = {}): EvmTemplate {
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
  manifest?: Partial<EvmManifest>;
  options?: Partial<SyncOptions>;
  url?: string;
  onBlock?(block: EvmBlock, segment: Segment, reader: ChainReader): unknown;
}

export async function connect(server: RpcServer, { manifest: settings, options, url = server.url }: Setup = {}) {
  const manifest = fakeManifest({ endpoints: [{ url }], dataSources: [source()], ...settings });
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

export class Follower extends BlockFollower<EvmBlock> {
  readonly warnings: string[];

  constructor({ sync, manifest, warnings }: Awaited<ReturnType<typeof connect>>, onBlock: Setup["onBlock"]) {
    const createReader = (link) => createChainReader(model, manifest, link);
    super({ sync, manifest, createReader, open: (access) => new EvmBlock(access), onBlock });
    this.warnings = warnings;
  }

  get logs(): string[] {
    return this.blocks.flatMap((block) => block.logs.map((log) => logKey(block.hash, log)));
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
