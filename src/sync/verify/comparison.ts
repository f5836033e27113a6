// Compares the items that indexing gets, from the cache or the endpoints, with the family's evidence or another endpoint.

import type { HeightRange, PackedBlock } from "../../chain/blocks.js";
import { ChainloomError } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { type ChainManifest, type EndpointSettings, firstHeight } from "../../project/manifest.js";
import { type ChainConnection, openConnection, readGenesisHash } from "../connection.js";
import { createEngine, type SyncEngine } from "../engine.js";
import { blocksWithin, emptyBlock, itemTestOf, keepItems, mergeBlocks } from "../payload/blocks.js";
import type { SyncOptions } from "../types.js";
import { sampleRanges } from "./sampling.js";

/** How many blocks are compared at a time. Receipts take two calls for each. */
const WIDTHS = { receipts: { sample: 5, full: 100 }, endpoint: { sample: 500, full: 2000 } };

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
  items: number;
  /** The blocks in which indexing gets too few of the project's items, and how many it lacks in each. */
  missing: Map<number, number>;
  /** Sampled blocks of which the endpoint's index has no item at all, although their receipts do. */
  unindexed: number[];
}

export async function compareItems(
  manifest: ChainManifest,
  options: ComparisonOptions,
  logger: Logger,
): Promise<Comparison> {
  const connections: ChainConnection[] = [];
  const { signal } = new AbortController();
  async function connect(endpoints: EndpointSettings[], cache?: SyncOptions["cache"]): Promise<SyncEngine> {
    const settings = { ...options, cache, unfinalizedBlocks: false, needsTimes: false };
    const connection = await openConnection({ ...manifest, endpoints }, settings, logger);
    connections.push(connection);
    await connection.rpc.connect();
    const engine = createEngine(connection, await readGenesisHash(connection, signal), signal);
    await engine.head.poll(signal);
    await engine.head.refreshFinality(true, signal);
    return engine;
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

    const result: Comparison = { ...range, blocks: 0, items: 0, missing: new Map(), unindexed: [] };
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
    await Promise.all(connections.map(({ rpc }) => rpc.close()));
  }
}

async function checkSameChain(own: SyncEngine, other: SyncEngine, height: number, signal: AbortSignal): Promise<void> {
  const [ours, theirs] = await Promise.all([own, other].map(({ headers }) => headers.atOrBelow(height, { signal })));
  if (ours.hash === theirs.hash) return;
  throw new ChainloomError(
    "wrong-chain",
    `The endpoint of --against has another block ${height} than the project's, so one is on another network or fork. ` +
      "Compare that block's hash with a block explorer's.",
  );
}

interface Sides {
  own: SyncEngine;
  other: SyncEngine | undefined;
  isSample: boolean;
  signal: AbortSignal;
}

async function compareRange(
  { own, other, isSample, signal }: Sides,
  range: HeightRange,
  result: Comparison,
): Promise<void> {
  const { plan, evidence, cache, rpcRanges } = own;
  const { model } = plan;
  // Which children there are is in the database, so a template's events are compared for any key.
  const filters = [...plan.needsOf(range.from, range.to).filters.map((need) => need.filter), ...plan.templateFilters()];
  const readAll = async (engine: SyncEngine): Promise<PackedBlock[]> =>
    mergeBlocks(model, await Promise.all(filters.map((filter) => read(engine, filter, range, signal))));
  const reference = other
    ? await readAll(other)
    : (await evidence?.rebuild(evidence.everything, range, signal))?.blocks;
  if (!reference) {
    const problem = evidence
      ? `No endpoint has the receipts of blocks ${range.from} to ${range.to}.`
      : "This kind of chain has no receipts to compare with.";
    throw new ChainloomError("no-receipt", `${problem} Compare with another endpoint, using --against <url>.`);
  }
  const given = new Map((await readAll(own)).map((block) => [block.height, block]));
  const missingBefore = result.missing.size;
  for (const block of keepItems(model, reference, itemTestOf(model, filters))) {
    const ours = given.get(block.height);
    const held = ours?.hash === block.hash ? ours : emptyBlock(block);
    const lacked = mergeBlocks(model, [[held], [block]])[0].count - held.count;
    if (lacked > 0) result.missing.set(block.height, lacked);
    result.items += block.count;
  }
  result.blocks += range.to - range.from + 1;
  if (result.missing.size > missingBefore) await cache?.purgeRange(range);

  // A sample seldom holds an item of a quiet source, but any item shows whether the index has a hole there.
  const [probed] = reference;
  if (!isSample || other || !probed || !evidence) return;
  const { height } = probed;
  const { blocks } = await rpcRanges.read(evidence.everything, { from: height, to: height, signal });
  if (blocks.length === 0) result.unindexed.push(height);
}

/** The answers as they come, without the checks that would mend them. */
async function read(
  { plan, cache, rpcRanges }: SyncEngine,
  filter: unknown,
  range: HeightRange,
  signal: AbortSignal,
): Promise<PackedBlock[]> {
  const lists: PackedBlock[][] = [];
  for (let { from } = range; from <= range.to; ) {
    const cached = await cache?.range(filter, from, range.to);
    const upTo = cached?.to ?? range.to;
    const { to, blocks } =
      cached?.missing.length === 0
        ? {
            to: upTo,
            blocks: mergeBlocks(
              plan.model,
              cached.ranges.map((each) => blocksWithin(each.blocks, from, upTo)),
            ),
          }
        : await rpcRanges.read(filter, { from, to: upTo, signal });
    lists.push(blocks);
    from = to + 1;
  }
  return lists.flat();
}
