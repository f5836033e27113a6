// Puts together what outlives a stream. Each class names the parts that it needs.

import type { BlockRef } from "../chain/blocks.js";
import type { Connection, RangeSource } from "../chain/sync.js";
import { ChainCache } from "./cache/chain-cache.js";
import type { ChainConnection } from "./connection.js";
import { Finality } from "./head/finality.js";
import { HeadTracker } from "./head/head.js";
import { Headers } from "./head/headers.js";
import { PartFetcher } from "./parts/part-fetcher.js";
import { type CacheCounts, PartStore } from "./parts/part-store.js";
import { StateCalls } from "./parts/state-calls.js";
import { Plan } from "./plan/plan.js";
import { PredictedChildren } from "./plan/predicted-children.js";
import { Wildcards } from "./plan/wildcards.js";
import { BlockByBlock } from "./ranges/block-by-block.js";
import { BulkRanges } from "./ranges/bulk-ranges.js";
import { LinkedBlocks } from "./ranges/linked-blocks.js";
import { RangeReader } from "./ranges/range-reader.js";
import { RangeSources } from "./ranges/range-sources.js";
import type { ServeParts } from "./serve.js";
import { Assembler } from "./stream/assembler.js";
import { Deliveries } from "./stream/deliveries.js";
import type { StreamParts } from "./stream/stream.js";
import { Auditor } from "./verify/auditor.js";
import { Trust } from "./verify/trust.js";

export interface SyncEngine extends StreamParts, ServeParts {
  rpcRanges: RangeSource<unknown>;
  evidence: Connection["evidence"];
  counts: CacheCounts;
}

/** `signal` ends what no stream owns. */
export function createEngine(connection: ChainConnection, genesisHash: string, signal: AbortSignal): SyncEngine {
  const { rpc, model, sources, manifest, options, logger } = connection;
  const { chainId } = manifest;
  const { evidence, checkTimes, bulk = [] } = sources;
  const plan = new Plan(model, manifest);
  const headers = new Headers(rpc, sources.headers);
  const head = new HeadTracker(connection, headers, new Finality(connection, headers, connection.finality, logger));

  async function isCanonical({ height, hash }: BlockRef): Promise<boolean | undefined> {
    const recalled = head.final && head.final.height >= height ? headers.recallHash(head.final, height) : undefined;
    if (recalled !== undefined) return recalled === hash;
    const header = await headers.tryHeight(height, { signal, urgent: true }, true);
    return header && header.hash === hash;
  }

  const endpoints = [...rpc.handles, ...bulk].map(({ name }) => name);
  const settings = options.cache && { ...options.cache, chainId, genesisHash, endpoints, isCanonical };
  const cache = settings && new ChainCache(model, settings, () => head.final, logger);
  const counts = { hits: 0, misses: 0 };
  const store = new PartStore(cache, counts);
  const parts = new PartFetcher(model, sources.parts, store);

  const trust = new Trust((endpoint) => void cache?.purge(endpoint), logger);
  const rpcRanges = sources.ranges ?? new BlockByBlock(sources.blocks);
  const rangeSources = new RangeSources({
    plan,
    bulk: bulk.map((source) => new BulkRanges(source, headers, logger)),
    rpcRanges,
    auditor: evidence && new Auditor(rpcRanges, evidence, trust, () => head.tip?.height ?? -1),
    checkTimes,
  });
  const wildcards = new Wildcards(plan.sources);
  const ranges = new RangeReader({ sources: plan.sources, rangeSources, wildcards, cache, counts });
  const linked = new LinkedBlocks(model, sources.blocks);
  return {
    unfinalizedBlocks: options.unfinalizedBlocks,
    logger,
    plan,
    predicted: new PredictedChildren(plan.sources),
    wildcards,
    headers,
    head,
    ranges,
    rpcRanges,
    linked,
    evidence,
    checkTimes,
    trust,
    parts,
    calls: new StateCalls(sources.calls, store),
    guessCounts: options.guess === false ? undefined : { guessed: 0, wasted: 0 },
    assembler: new Assembler(plan, parts, options.needsTimes),
    deliveries: new Deliveries({ plan, ranges, cache, store, rereads: linked.usesIndex }),
    cache,
    counts,
  };
}
