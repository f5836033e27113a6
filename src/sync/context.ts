import type { Logger } from "../common/log.js";
import type { EvmManifest } from "../families/evm/manifest/types.js";
import type { RpcClient } from "../rpc/types.js";
import { ChainCache } from "./cache/chain-cache.js";
import { BlockParts } from "./fetch/block-parts.js";
import { Breadth } from "./fetch/breadth.js";
import { Calls } from "./fetch/calls.js";
import { LinkedLogs } from "./fetch/linked-logs.js";
import { LogTimes } from "./fetch/log-times.js";
import { type CacheCounts, PartStore } from "./fetch/part-store.js";
import { RangeLogs } from "./fetch/range-logs.js";
import { Finality } from "./head/finality.js";
import { Head } from "./head/head.js";
import { Headers, headerOf } from "./head/headers.js";
import { LogEvidence } from "./logs/evidence.js";
import { createLogFetcher } from "./logs/fetcher.js";
import { ComingChildren } from "./plan/coming-children.js";
import { Plan } from "./plan/plan.js";
import { Assembler } from "./stream/assembler.js";
import { Unsettled } from "./stream/unsettled.js";
import type { BlockRef, SyncOptions } from "./types.js";
import { Auditor } from "./verify/auditor.js";
import { Trust } from "./verify/trust.js";

/** What outlives a stream. */
export interface SyncContext {
  unfinalizedBlocks: boolean;
  logger: Logger;
  plan: Plan;
  coming: ComingChildren;
  headers: Headers;
  head: Head;
  rangeLogs: RangeLogs;
  linkedLogs: LinkedLogs;
  times: LogTimes;
  evidence: LogEvidence;
  trust: Trust;
  breadth: Breadth;
  parts: BlockParts;
  calls: Calls;
  assembler: Assembler;
  unsettled: Unsettled;
  cache: ChainCache | undefined;
  counts: CacheCounts;
}

interface Connection {
  rpc: RpcClient;
  genesisHash: string;
  /** Ends what no stream owns. */
  signal: AbortSignal;
}

export function createContext(
  manifest: EvmManifest,
  options: SyncOptions,
  { rpc, genesisHash, signal }: Connection,
  logger: Logger,
): SyncContext {
  const { chainId, finalityDepth } = manifest;
  const { blockConfirmations, unfinalizedBlocks } = options;
  const plan = new Plan(manifest);
  const headers = new Headers(rpc);
  const head = new Head(
    rpc,
    headers,
    new Finality(rpc, headers, { chainId, finalityDepth, blockConfirmations }, logger),
  );

  async function isCanonical({ height, hash }: BlockRef): Promise<boolean | undefined> {
    const recalled = head.final && head.final.height >= height ? headers.recallHash(head.final, height) : undefined;
    if (recalled !== undefined) return recalled === hash;
    const block = await headers.tryHeightTwice(height, false, { signal, urgent: true });
    return block && headerOf(block).hash === hash;
  }

  const endpoints = rpc.handles.map(({ name }) => name);
  const settings = options.cache && { ...options.cache, chainId, genesisHash, endpoints, isCanonical };
  const cache = settings && new ChainCache(settings, () => head.final, logger);
  const counts = { hits: 0, misses: 0 };
  const store = new PartStore(cache, counts);
  const fetcher = createLogFetcher(rpc, logger);
  const breadth = new Breadth(plan.sources);
  const parts = new BlockParts(rpc, headers, fetcher, store);
  const evidence = new LogEvidence(rpc, fetcher, headers);
  const trust = new Trust((endpoint) => void cache?.purge(endpoint), logger);
  const auditor = new Auditor(evidence, trust, () => head.tip?.height ?? -1);
  const times = new LogTimes(chainId, headers, logger);
  const rangeLogs = new RangeLogs({ sources: plan.sources, fetcher, auditor, times, breadth, cache, counts });
  return {
    unfinalizedBlocks,
    logger,
    plan,
    coming: new ComingChildren(plan.sources),
    headers,
    head,
    rangeLogs,
    linkedLogs: new LinkedLogs(fetcher, evidence, auditor),
    times,
    evidence,
    trust,
    breadth,
    parts,
    calls: new Calls(rpc, headers, store),
    assembler: new Assembler(plan, parts, options.needsTimes),
    unsettled: new Unsettled({ plan, rangeLogs, cache, store, dataSources: manifest.dataSources }),
    cache,
    counts,
  };
}
