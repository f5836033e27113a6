import type { BlockPlace, HeightRange, PackedBlock } from "../../../../chain/blocks.js";
import type { Claim, Finding, RangeAdvice, RangeRequest } from "../../../../chain/sync.js";
import { ChainloomError } from "../../../../common/errors.js";
import { expectRpcError } from "../../../../rpc/error.js";
import type { RequestOptions } from "../../../../rpc/types.js";
import { emptyBlock } from "../../../../sync/payload/blocks.js";
import { BlockByBlock } from "../../../../sync/ranges/block-by-block.js";
import { mergeItems, packItems } from "../../sync/items.js";
import { type TraceQuery, traceSelectorOf } from "../../sync/trace-queries.js";
import { type FlatTrace, framesOf, toCallFrame } from "./frames.js";
import { type AddressFilter, addressFiltersOf, type Located, type TraceIndex } from "./trace-index.js";
import type { TracedBlock, Tracer } from "./tracer.js";

/** Ethereum, Gnosis, their test networks and local chains. Rollups and sidechains have transactions without a frame. */
const FULLY_TRACED_CHAINS = ["1", "100", "10200", "17000", "560048", "11155111", "1337", "31337"];
const RANGES_IN_FLIGHT = 4;
const MAX_BLOCKS = 256;
/** Where over half of so many heights have to be traced anyway, the index is not asked about the next ones. */
const DENSE = { minWidth: 16, heights: 10_000 };
const REST_MS = 60_000;
/** An empty block shows nothing of the index, so a sample goes on to the next. */
const MAX_STEPS = 32;
/** An index can trail its node by up to so many blocks, and there a sample goes on through all of them. */
const TRAILING_BLOCKS = 1024;
const SAMPLE_ATTEMPTS = 8;

/** Such queries only find the blocks of a transaction handler. */
export function findsTransactions(queries: readonly TraceQuery[]): boolean {
  return queries.every(({ top }) => top);
}

function select(queries: readonly TraceQuery[], block: TracedBlock): PackedBlock {
  return packItems(emptyBlock(block), block.traces.filter(traceSelectorOf(queries)));
}

/**
 * Call frames by block and by range. A frame that `trace_filter` finds shows neither whether a parent was reverted nor
 * which of its siblings count, so its block is traced whole, unless only top frames were found in it.
 */
export class TraceSource {
  readonly #chainId: string;
  readonly #tracer: Tracer;
  readonly #index: TraceIndex;
  readonly #byBlock: BlockByBlock;
  /** A filter, by its first address, whose blocks are traced one by one up to a height. */
  #dense: { key: string; to: number } | undefined;
  #restsUntil = 0;

  constructor(chainId: string, tracer: Tracer, index: TraceIndex) {
    this.#chainId = chainId;
    this.#tracer = tracer;
    this.#index = index;
    this.#byBlock = new BlockByBlock({ read: this.readBlock.bind(this) });
  }

  async readBlock(queries: readonly TraceQuery[], place: BlockPlace, options: RequestOptions): Promise<PackedBlock> {
    return select(queries, (await this.#tracer.read(place, options)) ?? { hash: "", ...place, traces: [] });
  }

  advise(queries: readonly TraceQuery[]): RangeAdvice {
    const filters = this.#filtersFor(queries);
    const isIndexed = filters && this.#dense?.key !== firstAddress(filters);
    return isIndexed ? { width: this.#index.width(filters), inFlight: RANGES_IN_FLIGHT } : this.#byBlock.advise();
  }

  async read(queries: readonly TraceQuery[], request: RangeRequest): Promise<Claim> {
    const located = await this.#locate(queries, request);
    if (located) return this.#readLocated(queries, located, request);
    if (!findsTransactions(queries)) return this.#byBlock.read(queries, request);
    throw new ChainloomError("no-traces", "No endpoint can tell which blocks have these transactions.");
  }

  /** Compares an endpoint's index with the frames of blocks in which it found nothing. */
  async sample(
    queries: readonly TraceQuery[],
    name: string,
    heights: number[],
    all: boolean,
    signal: AbortSignal,
  ): Promise<Finding> {
    const endpoint = this.#index.endpoints.find((each) => each.name === name);
    // A transaction handler can do without traces, so it does not wait for them.
    const options = { signal, attempts: findsTransactions(queries) ? SAMPLE_ATTEMPTS : undefined };
    let finding: Finding = "unknown";
    for (const height of new Set(heights)) {
      const { traces = [] } = (await this.#tracer.read({ height }, options)) ?? {};
      if (traces.some(traceSelectorOf(queries))) return "missing";
      const to = traces.findLast(({ type, traceIndex }) => type === "call" && traceIndex === 0)?.to;
      if (!to || !endpoint) continue;
      const asked = this.#index.locate([{ toAddress: [to] }], { from: height, to: height, signal }, endpoint);
      const located = await asked.catch((error) => void expectRpcError(error));
      if (!located) continue;
      if (located.hits.size === 0) return "missing";
      finding = "complete";
      if (!all) break;
    }
    return finding;
  }

  /** Without the index. */
  async rebuild(queries: readonly TraceQuery[], { from, to }: HeightRange, signal: AbortSignal): Promise<Claim> {
    const heights = Array.from({ length: to - from + 1 }, (_, at) => from + at);
    const blocks = await Promise.all(heights.map((height) => this.readBlock(queries, { height }, { signal })));
    return { from, to, blocks: blocks.filter(({ count }) => count > 0), endpoints: [] };
  }

  #filtersFor(queries: readonly TraceQuery[]): AddressFilter[] | undefined {
    const isComplete = !findsTransactions(queries) || FULLY_TRACED_CHAINS.includes(this.#chainId);
    const isOffered = this.#index.endpoints.length > 0 && performance.now() >= this.#restsUntil;
    return isComplete && isOffered ? addressFiltersOf(queries) : undefined;
  }

  async #locate(queries: readonly TraceQuery[], request: RangeRequest): Promise<Located | undefined> {
    const { from } = request;
    const filters = this.#filtersFor(queries);
    if (!filters) return undefined;
    const key = firstAddress(filters);
    if (this.#dense?.key === key && !findsTransactions(queries)) {
      if (from <= this.#dense.to) return undefined;
      this.#dense = undefined;
    }
    try {
      const located = await this.#index.locate(filters, request);
      if (await this.#endsInHole(queries, located, request)) return undefined;
      const width = located.to - from + 1;
      const traced = [...located.hits.values()].filter((hits) => !hits.every(standsAlone)).length;
      if (width >= DENSE.minWidth && traced > width / 2) this.#dense = { key, to: from + DENSE.heights };
      return located;
    } catch (error) {
      expectRpcError(error);
      this.#restsUntil = performance.now() + REST_MS;
      return undefined;
    }
  }

  /** The auditor doubts long gaps. The edge of a hole in the index can look like a short one, so both ends are sampled. */
  async #endsInHole(
    queries: readonly TraceQuery[],
    located: Located,
    { from, signal }: RangeRequest,
  ): Promise<boolean> {
    const { to, hits, endpoint } = located;
    const found = [...hits.keys()];
    const head = this.#index.endpoints.find(({ name }) => name === endpoint)?.head ?? to;
    const stepsBack = Math.max(MAX_STEPS, TRAILING_BLOCKS - Math.max(0, head - to));
    const ends = [
      stepsFrom(from, 1, Math.min(MAX_STEPS, (found.at(0) ?? to + 1) - from)),
      stepsFrom(to, -1, Math.min(stepsBack, to - (found.at(-1) ?? from - 1))),
    ];
    const findings = await Promise.all(ends.map((heights) => this.sample(queries, endpoint, heights, false, signal)));
    return findings.includes("missing");
  }

  async #readLocated(queries: readonly TraceQuery[], located: Located, { from, signal }: RangeRequest): Promise<Claim> {
    const found = [...located.hits].map(([height, all]) => {
      const hits = findsTransactions(queries) ? all.filter(({ traceAddress }) => traceAddress.length === 0) : all;
      const isCut = located.mayBeCut && height === located.to;
      return { height, hits, needsTracing: isCut || !hits.every(standsAlone) };
    });
    const firstSpare = found.filter(({ needsTracing }) => needsTracing).at(MAX_BLOCKS);
    const to = firstSpare ? firstSpare.height - 1 : located.to;
    const blocks = await Promise.all(
      found.flatMap(({ height, hits, needsTracing }) => {
        if (height > to) return [];
        if (needsTracing) return this.readBlock(queries, { height }, { signal });
        const frames = hits.flatMap((hit) =>
          framesOf(toCallFrame(hit), String(hit.transactionHash).toLowerCase(), Number(hit.transactionPosition)),
        );
        const block = emptyBlock({ height, hash: String(hits[0]?.blockHash).toLowerCase() });
        return packItems(block, mergeItems([], frames.filter(traceSelectorOf(queries))));
      }),
    );
    return { from, to, blocks: blocks.filter(({ count }) => count > 0), endpoints: [located.endpoint] };
  }
}

function stepsFrom(height: number, step: number, length: number): number[] {
  return Array.from({ length }, (_, at) => height + step * at);
}

function standsAlone({ traceAddress, blockHash, transactionPosition }: FlatTrace): boolean {
  return traceAddress.length === 0 && Boolean(blockHash) && Number.isInteger(Number(transactionPosition ?? undefined));
}

function firstAddress([filter]: AddressFilter[]): string {
  return Object.values(filter)[0][0];
}
