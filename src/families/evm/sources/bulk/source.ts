import { LRUCache } from "lru-cache";
import type { HeightRange, PackedBlock, Part } from "../../../../chain/blocks.js";
import type { BulkAnswer, BulkSource, RangeAdvice, RangeRequest, RangeSource } from "../../../../chain/sync.js";
import { TransportError } from "../../../../rpc/transport.js";
import { emptyBlock } from "../../../../sync/payload/blocks.js";
import type { BulkSettings } from "../../manifest/types.js";
import { type EvmFilter, hasTraces } from "../../sync/filters.js";
import { packItems } from "../../sync/items.js";
import { type TraceQuery, traceSelectorOf } from "../../sync/trace-queries.js";
import { keysOf, matcherOf } from "../logs/query.js";
import type { LogQuery } from "../logs/types.js";
import { type CallFrame, framesOf } from "../traces/frames.js";
import { findsTransactions } from "../traces/source.js";
import { BulkHttp } from "./http.js";
import { HyperSync } from "./hypersync.js";
import { Portal } from "./portal.js";
import { fieldsFor, packBulkLogs, partsOf, refOfBlock } from "./rows.js";
import type { BulkBlock, BulkPage, BulkQuery, BulkService } from "./types.js";

const FIRST_WIDTH = 500;
const MAX_WIDTH = 10_000_000;
const GROWTH = 8;
const TARGET_ROWS = 10_000;
const RANGES_IN_FLIGHT = 4;
const MAX_QUERIES = 16;
const TOP_FRAME_FIELDS = ["transactionIndex", "from", "to", "input"];
const NO_SELECTION = { logs: [], transactions: [], needsLogs: false, headerFields: [], transactionFields: [] };

/** Logs with the fields that handlers read, and the blocks of transaction handlers. Call frames are left to RPC. */
export class EvmBulkSource implements BulkSource<EvmFilter> {
  readonly name: string;
  readonly #service: BulkService;
  readonly #rpcRanges: RangeSource<EvmFilter>;
  readonly #widths = new LRUCache<string, number>({ max: 256 });
  /** The queries lately asked about, whose logs' transactions are those that handlers can read. */
  readonly #queries = new LRUCache<string, LogQuery>({ max: MAX_QUERIES });

  constructor(settings: BulkSettings, rpcRanges: RangeSource<EvmFilter>) {
    const http = new BulkHttp(settings);
    this.#service = settings.service === "hypersync" ? new HyperSync(http) : new Portal(http);
    this.name = http.name;
    this.#rpcRanges = rpcRanges;
  }

  height(signal: AbortSignal): Promise<number> {
    return this.#service.height(signal);
  }

  advise(filter: EvmFilter): RangeAdvice {
    if (hasTraces(filter) && !findsTransactions(filter.traces)) return this.#rpcRanges.advise(filter);
    // A range that the cache has is advised on, but not read.
    if (!hasTraces(filter)) this.#remember(filter);
    return { width: this.#widthOf(filter), inFlight: RANGES_IN_FLIGHT };
  }

  async read(filter: EvmFilter, request: RangeRequest): Promise<BulkAnswer | undefined> {
    if (hasTraces(filter))
      return findsTransactions(filter.traces) ? this.#findTransactions(filter.traces, request) : undefined;
    this.#remember(filter);
    const kinds = request.partKinds ?? [];
    const isWanted = matcherOf(filter);
    return this.#readRange(filter, request, { logs: [filter], needsLogs: true, ...fieldsFor(kinds) }, (block) => {
      const packed = packBulkLogs(block, isWanted);
      const parts = packed && partsOf(block, kinds);
      return parts?.length && packed ? { ...packed, parts } : packed;
    });
  }

  /** Parts of these kinds for the blocks with logs, by each block's hash. It goes as far as the service has the range. */
  async readParts(kinds: string[], { from, to }: HeightRange, signal: AbortSignal): Promise<Map<string, Part[]>> {
    const found = new Map<string, Part[]>();
    const query = { ...NO_SELECTION, logs: [...this.#queries.values()], ...fieldsFor(kinds), to };
    for (let next = from; next <= to && query.logs.length > 0; ) {
      const { blocks } = await this.#service.query({ ...query, from: next }, signal);
      for (const block of blocks) found.set(refOfBlock(block).hash, partsOf(block, kinds));
      const last = blocks.at(-1);
      if (!last || refOfBlock(last).height < next) break;
      next = refOfBlock(last).height + 1;
    }
    return found;
  }

  #findTransactions(queries: TraceQuery[], request: RangeRequest): Promise<BulkAnswer> {
    const selection = {
      transactions: queries.map(({ from, to }) => ({ from, to })),
      transactionFields: TOP_FRAME_FIELDS,
    };
    const hasParties = traceSelectorOf(selection.transactions);
    return this.#readRange({ traces: queries }, request, selection, (block) => {
      const frames = block.transactions.flatMap((row) => {
        if (typeof row.input !== "string") throw new Error("it sent a transaction without its input");
        return framesOf(row as CallFrame, String(row.hash), Number(row.transactionIndex));
      });
      if (frames.length > 0 && !frames.some(hasParties))
        throw new Error("it sent transactions without the addresses that were asked for");
      return packItems(emptyBlock(refOfBlock(block)), frames.filter(traceSelectorOf(queries)));
    });
  }

  async #readRange(
    filter: EvmFilter,
    { from, to: upTo, signal }: RangeRequest,
    selection: Partial<BulkQuery>,
    pack: (block: BulkBlock) => PackedBlock | undefined,
  ): Promise<BulkAnswer> {
    const [key] = widthKeysOf(filter);
    for (;;) {
      // Ranges that were planned before the last answer came may be wider than fits.
      const width = Math.min(upTo - from + 1, 2 * this.#widthOf(filter));
      let page: BulkPage;
      try {
        page = await this.#service.query({ ...NO_SELECTION, ...selection, from, to: from + width - 1 }, signal);
      } catch (error) {
        if (width <= 2 || !(error instanceof TransportError && error.reason === "too-large")) throw error;
        this.#widths.set(key, Math.ceil(width / GROWTH));
        continue;
      }
      const { blocks: found, height } = page;
      if (found.length === 0) throw new Error(`it lacks block ${from}`);
      const refs = found.map(refOfBlock);
      if (refs.some((ref, at) => ref.height <= (refs[at - 1]?.height ?? from - 1)))
        throw new Error("its blocks are out of order");
      const last = refs[refs.length - 1];
      const rows = found.reduce((sum, { logs, transactions }) => sum + Math.max(logs.length, transactions.length), 0);
      const fits = Math.floor(((last.height - from + 1) * TARGET_ROWS) / rows);
      this.#widths.set(key, Math.max(1, Math.min(MAX_WIDTH, fits, Math.max(this.#widthOf(filter), width * GROWTH))));
      return { blocks: found.flatMap((block) => pack(block) ?? []).filter(({ count }) => count > 0), last, height };
    }
  }

  #remember(query: LogQuery): void {
    // A template's newest query stands for its earlier ones, which named fewer children.
    const key = `${query.addresses?.[0]} ${JSON.stringify(query.topics)}`;
    const count = (each: LogQuery | undefined): number => each?.addresses?.length ?? 0;
    if (count(query) >= count(this.#queries.get(key))) this.#queries.set(key, query);
  }

  #widthOf(filter: EvmFilter): number {
    const [exact, smaller] = widthKeysOf(filter).map((key) => this.#widths.get(key));
    return exact ?? smaller ?? FIRST_WIDTH;
  }
}

function widthKeysOf(filter: EvmFilter): string[] {
  return hasTraces(filter) ? ["transactions"] : keysOf(filter).slice(1);
}
