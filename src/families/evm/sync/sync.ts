import type { PackedBlock } from "../../../chain/blocks.js";
import type { Connection, FamilySync } from "../../../chain/sync.js";
import type { Logger } from "../../../common/log.js";
import type { RpcClient } from "../../../rpc/types.js";
import { emptyBlock } from "../../../sync/payload/blocks.js";
import { isTraced } from "../manifest/matching.js";
import type { EvmManifest } from "../manifest/types.js";
import { EvmBlocks } from "../sources/blocks.js";
import { BulkParts } from "../sources/bulk/parts.js";
import { EvmBulkSource } from "../sources/bulk/source.js";
import { EvmCalls } from "../sources/calls.js";
import { type ItemSources, joinSources } from "../sources/items.js";
import { LogEvidence } from "../sources/logs/evidence.js";
import { createLogFetcher } from "../sources/logs/fetcher.js";
import { LogTimes } from "../sources/logs/times.js";
import type { LogQuery } from "../sources/logs/types.js";
import { EvmParts } from "../sources/parts.js";
import { TraceMethods } from "../sources/traces/methods.js";
import { TraceSource } from "../sources/traces/source.js";
import { TraceIndex } from "../sources/traces/trace-index.js";
import { Tracer } from "../sources/traces/tracer.js";
import { dialect } from "./dialect.js";
import type { EvmFilter } from "./filters.js";
import { finalityDepth } from "./finality-depths.js";
import { packLogs } from "./log-codec.js";
import type { RpcLog } from "./types.js";

/** Whether the logs of one block carry different times, which then are not the block's. */
function timesDiffer(logs: RpcLog[], blocks: PackedBlock[]): boolean {
  let end = 0;
  return blocks.some(({ count, timeMs }) => {
    end += count;
    return timeMs !== undefined && (Number(logs[end - 1].blockTimestamp) * 1000 || timeMs) !== timeMs;
  });
}

function connect(rpc: RpcClient, manifest: EvmManifest, logger: Logger): Connection<EvmFilter> {
  const { chainId } = manifest;
  const blocks = new EvmBlocks(rpc);
  const fetcher = createLogFetcher(rpc, logger);
  const evidence = new LogEvidence(rpc, fetcher, blocks);
  const times = new LogTimes(chainId, blocks, logger);
  const logs: ItemSources<LogQuery> = {
    evidence,
    blocks: {
      index: evidence,
      async read(query, { height, hash }, options) {
        const ref = { height, hash: hash ?? (await blocks.atOrBelow(height, options)).hash };
        const logs = await fetcher.fetchBlock(query, ref, options.signal);
        return logs && (packLogs(logs)[0] ?? emptyBlock(ref));
      },
    },
    ranges: {
      advise: (query) => fetcher.advice(query),
      async read(query, { from, to, signal, avoid }) {
        const { logs, ...answer } = await fetcher.fetchFrom(query, from, to, signal, avoid);
        const packed = packLogs(logs);
        if (timesDiffer(logs, packed)) times.distrust();
        // Frees the logs now: the promises that carried them are in V8's old generation, and would keep them alive
        // until a full collection.
        logs.length = 0;
        return { ...answer, from, blocks: packed };
      },
    },
  };
  const methods = new TraceMethods();
  const tracer = new Tracer(rpc, blocks, methods);
  const usesTraces = isTraced(manifest);
  const items = joinSources(logs, new TraceSource(chainId, tracer, new TraceIndex(rpc, methods)), usesTraces);
  const bulk = manifest.network?.bulk.map((settings) => new EvmBulkSource(settings, items.ranges));
  const parts = new EvmParts(rpc, blocks, fetcher);
  return {
    ...items,
    bulk,
    ...(usesTraces && { checkEndpoints: (signal) => tracer.survey(logger, signal) }),
    headers: blocks,
    parts: bulk ? new BulkParts(bulk, parts, logger) : parts,
    calls: new EvmCalls(rpc, blocks),
    checkTimes: (found) => times.dropIfFalse(found),
  };
}

export const sync: FamilySync<EvmManifest, EvmFilter> = { dialect, finalityDepth, connect };
