// Compares the logs that indexing gets, from the cache or the endpoints, with receipts or with another endpoint.

import { ChainloomError } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import type { EvmManifest } from "../../families/evm/manifest/types.js";
import { type ChainManifest, type EndpointSettings, firstHeight } from "../../project/manifest.js";
import { createRpcClient } from "../../rpc/client.js";
import type { RpcClient } from "../../rpc/types.js";
import { readGenesisHash } from "../chain-sync.js";
import { createContext, type SyncContext } from "../context.js";
import { blocksWithin, keepLogs, mergeBlocks, mergeLogs } from "../payload/log-blocks.js";
import { type LogBlock, unpackLogs } from "../payload/log-codec.js";
import { selectorOf } from "../plan/queries.js";
import type { SyncOptions } from "../types.js";
import { sampleRanges } from "../verify/sampling.js";
import type { HeightRange } from "../verify/types.js";
import { EVERY_LOG } from "./probe.js";
import type { LogQuery } from "./types.js";

/** How many blocks are compared at a time. Receipts take two calls for each. */
const WIDTHS = { receipts: { sample: 5, full: 100 }, endpoint: { sample: 500, full: 2000 } };
const NOBODY: ReadonlySet<string> = new Set();

export interface ComparisonOptions extends Pick<SyncOptions, "cache" | "blockConfirmations"> {
  from?: number;
  to?: number;
  /** Absent compares every block. */
  samples?: number;
  /** Empty compares with receipts. */
  against: EndpointSettings[];
}

export interface Comparison extends HeightRange {
  blocks: number;
  logs: number;
  /** The blocks in which indexing gets too few of the project's logs, and how many it lacks in each. */
  missing: Map<number, number>;
  /** Sampled blocks of which the endpoint's index has no log at all, although their receipts do. */
  unindexed: number[];
}

export async function compareLogs(
  manifest: ChainManifest,
  options: ComparisonOptions,
  logger: Logger,
): Promise<Comparison> {
  const clients: RpcClient[] = [];
  const { signal } = new AbortController();
  async function connect(endpoints: EndpointSettings[], cache?: SyncOptions["cache"]): Promise<SyncContext> {
    const rpc = createRpcClient({ chainId: manifest.chainId, endpoints, logger });
    clients.push(rpc);
    await rpc.connect();
    const settings = { ...options, cache, unfinalizedBlocks: false, needsTimes: false };
    const context = createContext(
      manifest as EvmManifest,
      settings,
      { rpc, genesisHash: await readGenesisHash(rpc, signal), signal },
      logger,
    );
    await context.head.poll(signal);
    await context.head.refreshFinality(true, signal);
    return context;
  }

  try {
    const own = await connect(manifest.endpoints, options.cache);
    const other = options.against.length > 0 ? await connect(options.against) : undefined;
    const newest = Math.min(...[own, other ?? own].map(({ head }) => head.final?.height ?? -1));
    const first = firstHeight(manifest);
    const end = own.plan.mayEndLater ? newest : Math.min(newest, own.plan.end);
    const range = { from: Math.max(first, options.from ?? first), to: Math.min(end, options.to ?? end) };
    if (range.from > range.to) {
      const problem = `Chain ${manifest.chainId} has nothing to check in that range.`;
      throw new ChainloomError(
        "bad-setting",
        `${problem} Give --from and --to within its final blocks, ${first} to ${end}.`,
      );
    }
    if (other) await checkSameChain(own, other, range.to, signal);

    const result: Comparison = { ...range, blocks: 0, logs: 0, missing: new Map(), unindexed: [] };
    const width = WIDTHS[other ? "endpoint" : "receipts"];
    for (const window of sampleRanges(range, options.samples, width)) {
      for (let { from } = window; from <= window.to; ) {
        const span = from > own.plan.end ? { to: window.to, idle: false } : own.plan.spanAt(from);
        const part = { from, to: Math.min(window.to, span.to) };
        if (!span.idle)
          await compareRange({ own, other, isSample: options.samples !== undefined, signal }, part, result);
        from = part.to + 1;
      }
    }
    return result;
  } finally {
    await Promise.all(clients.map((rpc) => rpc.close()));
  }
}

async function checkSameChain(
  own: SyncContext,
  other: SyncContext,
  height: number,
  signal: AbortSignal,
): Promise<void> {
  const [ours, theirs] = await Promise.all([own, other].map(({ headers }) => headers.atOrBelow(height, { signal })));
  if (ours.hash === theirs.hash) return;
  throw new ChainloomError(
    "wrong-chain",
    `The endpoint of --against has another block ${height} than the project's, so one is on another network or fork. ` +
      "Compare that block's hash with a block explorer's.",
  );
}

interface Sides {
  own: SyncContext;
  other: SyncContext | undefined;
  isSample: boolean;
  signal: AbortSignal;
}

async function compareRange(
  { own, other, isSample, signal }: Sides,
  range: HeightRange,
  result: Comparison,
): Promise<void> {
  const { plan, evidence, cache } = own;
  // Which children there are is in the database, so a template's events are compared for every contract.
  const queries = [...plan.needsOf(range.from, range.to).logs.map(({ query }) => query), ...plan.templateQueries()];
  const readAll = async (context: SyncContext): Promise<LogBlock[]> =>
    mergeBlocks(await Promise.all(queries.map((query) => read(context, query, range, signal))));
  const reference = other ? await readAll(other) : (await evidence.rebuild(EVERY_LOG, range, signal))?.blocks;
  if (!reference) {
    const problem = `No endpoint has the receipts of blocks ${range.from} to ${range.to}.`;
    throw new ChainloomError("no-receipts", `${problem} Compare with another endpoint, using --against <url>.`);
  }
  const selectors = queries.map(selectorOf);
  const given = new Map((await readAll(own)).map((block) => [block.height, block]));
  const missingBefore = result.missing.size;
  for (const block of keepLogs(reference, (log) => selectors.some((selects) => selects(log)))) {
    const ours = given.get(block.height);
    const logs = ours?.hash === block.hash ? unpackLogs(ours) : [];
    const lacked = mergeLogs(logs, unpackLogs(block)).length - logs.length;
    if (lacked > 0) result.missing.set(block.height, lacked);
    result.logs += block.count;
  }
  result.blocks += range.to - range.from + 1;
  if (result.missing.size > missingBefore) await cache?.purgeRange(range);

  // A sample seldom holds a log of a quiet contract, but any log shows whether the index has a hole there.
  const [probed] = reference;
  if (!isSample || other || !probed) return;
  const { height } = probed;
  const { blocks } = await evidence.read(EVERY_LOG, { from: height, to: height }, NOBODY, signal);
  if (blocks.length === 0) result.unindexed.push(height);
}

/** The answers as they come, without the checks that would mend them. */
async function read(
  { cache, evidence }: SyncContext,
  query: LogQuery,
  range: HeightRange,
  signal: AbortSignal,
): Promise<LogBlock[]> {
  const lists: LogBlock[][] = [];
  for (let { from } = range; from <= range.to; ) {
    const cached = await cache?.logs(query, from, range.to);
    const upTo = cached?.to ?? range.to;
    const { to, blocks } =
      cached?.missing.length === 0
        ? { to: upTo, blocks: mergeBlocks(cached.ranges.map((each) => blocksWithin(each.blocks, from, upTo))) }
        : await evidence.read(query, { from, to: upTo }, NOBODY, signal);
    lists.push(blocks);
    from = to + 1;
  }
  return lists.flat();
}
