import { LRUCache } from "lru-cache";
import type { BlockPlace, BlockRef, Header } from "../../../../chain/blocks.js";
import { ChainloomError } from "../../../../common/errors.js";
import type { Logger } from "../../../../common/log.js";
import { toQuantity } from "../../../../common/quantity.js";
import { describeFailure } from "../../../../rpc/classify.js";
import type { RpcMeaning } from "../../../../rpc/dialect.js";
import { expectRpcError, RpcError } from "../../../../rpc/error.js";
import type { EndpointHandle, RequestOptions, RpcClient, Send } from "../../../../rpc/types.js";
import { orphaned } from "../../../../sync/errors.js";
import { retryUntilFound } from "../../../../sync/retry.js";
import type { AnyBlock, ChainTrace, RpcReceipt } from "../../sync/types.js";
import { type EvmBlocks, headerOf } from "../blocks.js";
import { hashOf } from "../receipts.js";
import { type FlatTrace, framesOf, isOfTransaction, nestFlatTraces, readCallTracer, type TopFrames } from "./frames.js";
import { TRACE_FILTER, type TraceMethods } from "./methods.js";

const CALL_TRACER = { tracer: "callTracer" };
const BY_HASH = "debug_traceBlockByHash";
/** In order of preference. */
const PARAMS: Record<string, (block: BlockRef) => unknown[]> = {
  trace_block: ({ height }) => [toQuantity(height)],
  [BY_HASH]: ({ hash }) => [hash, CALL_TRACER],
  debug_traceBlockByNumber: ({ height }) => [toQuantity(height), CALL_TRACER],
  [TRACE_FILTER]: ({ height }) => [{ fromBlock: toQuantity(height), toBlock: toQuantity(height) }],
};
const AT_HEAD = Object.keys(PARAMS);
const BY_NUMBER = AT_HEAD.filter((method) => method !== BY_HASH);
/** The router's name for all of them. */
const TRACING = "tracing";
/** Another method of the same endpoint would fare no better. */
const OF_THE_ENDPOINT: RpcMeaning[] = ["rate-limited", "block-not-yet-known"];
/** Rollups and sidechains number their system transactions from here. */
const FIRST_SYSTEM_TYPE = 0x64;
const MAX_RECENT_BYTES = 32 * 2 ** 20;
const FRAME_BYTES = 400;
const PROBE_ATTEMPTS = 3;

export interface TracedBlock extends BlockRef {
  traces: ChainTrace[];
}

/** What a block's answer is checked against. */
interface Listing extends Header {
  hashes: string[];
  /** It may be reorganised while it is traced. */
  isAtHead: boolean;
}

/** Gets all the frames of a block, by whichever method an endpoint offers. */
export class Tracer {
  readonly #rpc: RpcClient;
  readonly #blocks: EvmBlocks;
  readonly #methods: TraceMethods;
  /** New children and the second reading of a final block ask for the same blocks again. */
  readonly #recent = new LRUCache<string, ChainTrace[]>({
    maxSize: MAX_RECENT_BYTES,
    sizeCalculation: (traces) =>
      traces.reduce((sum, each) => sum + FRAME_BYTES + each.input.length + each.output.length, 1),
  });

  constructor(rpc: RpcClient, blocks: EvmBlocks, methods: TraceMethods) {
    this.#rpc = rpc;
    this.#blocks = blocks;
    this.#methods = methods;
  }

  /** Undefined only if the chain has no block at that height. */
  async read({ height, hash }: BlockPlace, options: RequestOptions): Promise<TracedBlock | undefined> {
    const block: AnyBlock | undefined = hash
      ? (this.#blocks.recentReply(hash) ?? (await this.#blocks.blockOf({ height, hash }, false, options)))
      : await this.#blocks.blockAt(height, false, options);
    if (!block) return undefined;
    const header = headerOf(block);
    const hashes = block.transactions.map((listed) => hashOf(listed).toLowerCase());
    // The genesis block runs nothing.
    if (hashes.length === 0 || height === 0) return { ...header, traces: [] };
    const listing = { ...header, hashes, isAtHead: hash !== undefined };
    const traces =
      this.#recent.get(header.hash) ?? (await retryUntilFound(() => this.#trace(listing, options), options.signal));
    if (!traces) throw orphaned(header);
    this.#recent.set(header.hash, traces);
    return { ...header, traces };
  }

  /** Logs what each endpoint offers, and throws if all have refused every method. */
  async survey(logger: Logger, signal: AbortSignal | undefined): Promise<void> {
    const offers = await Promise.all(
      this.#rpc.handles.map(async (endpoint) => {
        if (!endpoint.up) return true;
        await Promise.all(BY_NUMBER.map((method) => this.#probe(endpoint, method, signal)));
        const offered = BY_NUMBER.filter((method) => this.#methods.mayOffer(endpoint, method));
        logger.info(`For traces, ${endpoint.name} offers ${offered.join(", ") || "nothing"}.`);
        return offered.length > 0;
      }),
    );
    if (offers.includes(true)) return;
    throw new ChainloomError(
      "no-traces",
      `The project has a trace handler, but no endpoint offers any of ${BY_NUMBER.join(", ")}. ` +
        "Add one that does under network.endpoint: an archive node with the trace or debug API turned on.",
    );
  }

  async #probe(only: EndpointHandle, method: string, signal: AbortSignal | undefined): Promise<void> {
    const throwOn: RpcMeaning[] = ["method-unsupported", "unauthorized", "quota-exhausted", "unknown"];
    await this.#rpc
      .route({ method, only, signal, throwOn, attempts: PROBE_ATTEMPTS }, async (endpoint, send) => {
        await endpoint.reached(1);
        const params = PARAMS[method]({ height: Math.max(1, endpoint.head - 1), hash: "" });
        return this.#methods.watch(endpoint, send)(method, params);
      })
      .catch(expectRpcError);
  }

  /** Undefined if the nodes that answered have another block at that height, or none. */
  async #trace(block: Listing, options: RequestOptions): Promise<ChainTrace[] | undefined> {
    const route = { ...options, method: TRACING, height: block.height, throwOn: ["block-not-yet-known" as const] };
    const lacksAll = (endpoint: EndpointHandle): boolean =>
      !BY_NUMBER.some((method) => this.#methods.mayOffer(endpoint, method));
    try {
      return await this.#rpc.route(
        { ...route, effort: (endpoint) => (lacksAll(endpoint) ? 1e15 : 1) },
        (endpoint, send) => this.#attempt(endpoint, send, block),
      );
    } catch (error) {
      if (expectRpcError(error).meaning === "block-not-yet-known") return undefined;
      throw error;
    }
  }

  async #attempt(endpoint: EndpointHandle, send: Send, block: Listing): Promise<ChainTrace[]> {
    const methods = block.isAtHead ? AT_HEAD : BY_NUMBER;
    let failure: RpcError | undefined;
    for (const method of methods) {
      if (!this.#methods.mayOffer(endpoint, method)) continue;
      try {
        return await this.#ask(endpoint, send, method, block);
      } catch (thrown) {
        const error = expectRpcError(thrown);
        if (error.notDelivered || OF_THE_ENDPOINT.includes(error.meaning)) throw error;
        if (this.#methods.mayOffer(endpoint, method)) failure ??= error;
      }
    }
    if (failure) throw failure;
    // Behind a load balancer, the next node may have them.
    this.#methods.forget(endpoint, methods);
    const detail = `it refused ${BY_NUMBER.join(", ")}`;
    throw new RpcError("method-unsupported", describeFailure(endpoint.name, "method-unsupported", TRACING, detail));
  }

  async #ask(endpoint: EndpointHandle, send: Send, method: string, block: Listing): Promise<ChainTrace[]> {
    const { height, hash, hashes } = block;
    const failure = (meaning: RpcMeaning, detail: string): RpcError =>
      new RpcError(meaning, describeFailure(endpoint.name, meaning, method, detail));
    const otherBlock = (): RpcError => failure("block-not-yet-known", `block ${height} with hash ${hash}`);
    const isReplaced = async (): Promise<boolean> =>
      Object((await send("eth_getBlockByNumber", [toQuantity(height), false])).result).hash?.toLowerCase() !== hash;

    const { result } = await this.#methods.watch(endpoint, send)(method, PARAMS[method](block));
    if (result !== null && !Array.isArray(result)) throw failure("server-error", "the result is not a list");
    const isFlat = method.startsWith("trace_");
    const flat = isFlat ? ((result ?? []) as FlatTrace[]).filter(isOfTransaction) : [];
    if (flat.some(({ blockHash }) => blockHash && blockHash.toLowerCase() !== hash)) throw otherBlock();
    const tops = isFlat ? nestFlatTraces(flat) : readCallTracer(result ?? [], hashes);
    const problem = typeof tops === "string" ? tops : await findUntraced(send, tops, hashes);
    const namesBlock = method === BY_HASH || Boolean(flat[0]?.blockHash);
    if ((problem || (block.isAtHead && !namesBlock)) && (await isReplaced())) throw otherBlock();
    if (problem || typeof tops === "string") throw failure("server-error", `${problem}, in block ${height}`);
    return hashes.flatMap((each, index) => {
      const top = tops.get(each);
      return top ? framesOf(top, each, index) : [];
    });
  }
}

/** Every transaction that a block lists has a top frame, unless its receipt shows that the EVM need not have run it. */
async function findUntraced(send: Send, tops: TopFrames, hashes: string[]): Promise<string | undefined> {
  for (const hash of hashes.filter((each) => !tops.has(each))) {
    const receipt = (await send("eth_getTransactionReceipt", [hash])).result as RpcReceipt | null;
    const isSystem = receipt && Number(receipt.type) >= FIRST_SYSTEM_TYPE && Number(receipt.status) === 0;
    if (!receipt || !(isSystem || Number(receipt.gasUsed) === 0)) return `it has no trace of transaction ${hash}`;
  }
  return undefined;
}
