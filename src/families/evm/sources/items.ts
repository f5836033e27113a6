// Sends each filter to the source of logs, to that of call frames, or to both.

import type { PackedBlock } from "../../../chain/blocks.js";
import type { BlockSource, Claim, Evidence, HeadIndex, RangeSource } from "../../../chain/sync.js";
import { blocksWithin, mergeBlocks } from "../../../sync/payload/blocks.js";
import { type EvmFilter, hasTraces, logQueryOf } from "../sync/filters.js";
import { withoutTraces } from "../sync/items.js";
import { model } from "../sync/model.js";
import type { LogQuery } from "./logs/types.js";
import { findsTransactions, type TraceSource } from "./traces/source.js";

export interface ItemSources<Filter> {
  blocks: Required<Pick<BlockSource<Filter>, "read" | "index">>;
  ranges: RangeSource<Filter>;
  evidence: Evidence<Filter>;
}

function join(a: Claim, b: Claim): Claim {
  const { from } = a;
  const to = Math.min(a.to, b.to);
  const blocks = mergeBlocks(model, [blocksWithin(a.blocks, from, to), blocksWithin(b.blocks, from, to)]);
  return { from, to, blocks, endpoints: [...new Set([...a.endpoints, ...b.endpoints])] };
}

/** Frames come from no index near the head, so it speaks of logs alone. */
function headIndexOf(logs: HeadIndex<LogQuery>): HeadIndex<EvmFilter> {
  return {
    readUnverified: async (filter, range, signal) =>
      hasTraces(filter) ? undefined : logs.readUnverified(filter, range, signal),
    expect(filter, block) {
      const query = logQueryOf(filter);
      return query ? logs.expect(query, block) : "nothing";
    },
    observe: (block) => logs.observe(withoutTraces(block)),
    async rebuildBlock(filter, block, signal) {
      const query = logQueryOf(filter);
      return query && logs.rebuildBlock(query, block, signal);
    },
  };
}

/** `isTraced` says that the project has a trace handler. */
export function joinSources(
  logs: ItemSources<LogQuery>,
  traces: TraceSource,
  isTraced: boolean,
): ItemSources<EvmFilter> {
  const { evidence } = logs;
  const { index } = logs.blocks;
  return {
    blocks: {
      index: headIndexOf(index),
      async read(filter, place, options) {
        if (!hasTraces(filter)) return logs.blocks.read(filter, place, options);
        const query = filter.logs;
        const [frames, found] = await Promise.all([
          traces.readBlock(filter.traces, place, options),
          query && logs.blocks.read(query, place, options),
        ]);
        if (!query || !found) return query ? undefined : frames;
        // The engine doubts only an answer with nothing at all.
        const isDoubtful = frames.count > 0 && found.count === 0 && index.expect(query, found) === "something";
        const signal = options.signal ?? new AbortController().signal;
        const checked: PackedBlock = (isDoubtful && (await index.rebuildBlock(query, found, signal))) || found;
        return mergeBlocks(model, [[checked], [frames]])[0];
      },
    },
    ranges: {
      advise: (filter) => (hasTraces(filter) ? traces.advise(filter.traces) : logs.ranges.advise(filter)),
      async read(filter, request) {
        if (!hasTraces(filter)) return logs.ranges.read(filter, request);
        const frames = await traces.read(filter.traces, request);
        return filter.logs ? join(frames, await logs.ranges.read(filter.logs, { ...request, to: frames.to })) : frames;
      },
    },
    evidence: {
      everything: isTraced ? { traces: [{}], logs: evidence.everything } : evidence.everything,
      endpoints: () => evidence.endpoints(),
      sample: (filter, ...rest) =>
        hasTraces(filter) ? traces.sample(filter.traces, ...rest) : evidence.sample(filter, ...rest),
      // The end of each range of frames has been sampled already.
      checkReach: async (filter, ...rest) => (hasTraces(filter) ? "unknown" : evidence.checkReach(filter, ...rest)),
      async rebuild(filter, range, signal) {
        if (!hasTraces(filter)) return evidence.rebuild(filter, range, signal);
        // Reading the blocks themselves is cheaper than tracing them.
        if (findsTransactions(filter.traces)) return undefined;
        const frames = await traces.rebuild(filter.traces, range, signal);
        if (!filter.logs) return frames;
        const found = await evidence.rebuild(filter.logs, range, signal);
        return found && join(frames, found);
      },
    },
  };
}
