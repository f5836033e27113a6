import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { ChainloomError } from "../../common/errors.js";
import { toQuantity } from "../../common/quantity.js";
import { expectRpcError } from "../../rpc/error.js";
import type { RequestOptions, RpcClient, RpcMeaning } from "../../rpc/types.js";
import { BLOCK_UNAVAILABLE, orphaned } from "../payload/log-blocks.js";
import type { BlockRef, RpcBlock } from "../types.js";

export interface Header extends BlockRef {
  /** Empty where the chain's headers name no parent, until the block before has been asked for. */
  parentHash: string;
  time: number;
}

export type AnyBlock = RpcBlock<unknown>;

const REMEMBERED_HEADERS = 8192;
const REMEMBERED_REPLIES = 64;
const REMEMBERED_BLOOMS = 512;
const ZERO_HASH = /^0x0*$/;
/** A lagging replica answers null for a block that the next one has, so a null is believed only after these waits. */
const RETRY_MILLIS = [0, 0, 0, 20, 50, 150, 400, 800];
/** The longest run of heights without a block that is stepped over. */
const LONGEST_GAP = 1024;

export function headerOf(block: AnyBlock): Header {
  const header = {
    height: Number(block.number ?? Number.NaN),
    hash: block.hash?.toLowerCase(),
    parentHash: ZERO_HASH.test(block.parentHash ?? "0x") ? "" : block.parentHash.toLowerCase(),
    time: Number(block.timestamp),
  };
  if (Number.isSafeInteger(header.height) && header.hash && header.time >= 0) return header;
  throw new ChainloomError(BLOCK_UNAVAILABLE, "An endpoint sent a block without a number, a hash or a time.");
}

export function refOf({ height, hash, time }: BlockRef): BlockRef {
  return { height, hash, time };
}

/** Asks until there is an answer, for a second or two. */
export async function persist<Value>(
  ask: () => Promise<Value | null | undefined>,
  signal: AbortSignal | undefined,
  waits = RETRY_MILLIS,
): Promise<Value | undefined> {
  let value = await ask();
  for (const millis of waits) {
    if (value) break;
    if (millis > 0) await sleep(millis, undefined, { signal });
    value = await ask();
  }
  return value ?? undefined;
}

/** Blocks by height and by hash, and the parent links between recent ones. It holds no view on which are canonical. */
export class Headers {
  readonly #rpc: RpcClient;
  readonly #byHash = new LRUCache<string, Header>({ max: REMEMBERED_HEADERS });
  readonly #replies = new LRUCache<string, AnyBlock>({ max: REMEMBERED_REPLIES });
  readonly #withoutTransactions = new LRUCache<string, Partial<AnyBlock>>({ max: REMEMBERED_BLOOMS });

  constructor(rpc: RpcClient) {
    this.#rpc = rpc;
  }

  remember(block: AnyBlock): Header {
    const header = headerOf(block);
    header.parentHash ||= this.known(header.hash)?.parentHash ?? "";
    this.#byHash.set(header.hash, header);
    this.#withoutTransactions.set(header.hash, { ...block, transactions: undefined });
    // A pushed head lists no transactions, so it cannot stand in for a block.
    if (block.transactions) this.#replies.set(header.hash, block);
    return header;
  }

  known(hash: string): Header | undefined {
    return this.#byHash.get(hash);
  }

  /** The endpoint's own reply, for a block that was seen lately. */
  recentReply(hash: string): AnyBlock | undefined {
    return this.#replies.get(hash);
  }

  /** The same, or else what is left of it: a pushed or an older header lists no transactions. */
  recentHeader(hash: string): Partial<AnyBlock> | undefined {
    return this.#replies.get(hash) ?? this.#withoutTransactions.get(hash);
  }

  /** One request. Undefined if the node that answered has no block at that height. */
  async tryHeight(height: number, full: boolean, options: RequestOptions): Promise<AnyBlock | undefined> {
    const block = await this.#request("eth_getBlockByNumber", [toQuantity(height), full], { height, ...options });
    return block && Number(block.number) === height ? block : undefined;
  }

  /** The second request may reach a replica that has what the first one lacks. */
  async tryHeightTwice(height: number, full: boolean, options: RequestOptions): Promise<AnyBlock | undefined> {
    return (await this.tryHeight(height, full, options)) ?? this.tryHeight(height, full, options);
  }

  /** Undefined only if the chain is shown to have no block at that height. */
  async blockAt(height: number, full: boolean, options: RequestOptions): Promise<AnyBlock | undefined> {
    const direct = await this.tryHeightTwice(height, full, options);
    if (direct) return direct;
    const header = await this.#throughChild(height, options);
    return header.height === height ? this.blockOf(header, full, options) : undefined;
  }

  async blockOf(ref: BlockRef, full: boolean, options: RequestOptions): Promise<AnyBlock> {
    const block = await persist(async () => {
      const byHash = await this.#request("eth_getBlockByHash", [ref.hash, full], { height: ref.height, ...options });
      if (byHash) return byHash;
      const atHeight = await this.tryHeight(ref.height, full, options);
      if (atHeight && headerOf(atHeight).hash !== ref.hash) throw orphaned(ref);
      return atHeight;
    }, options.signal);
    if (!block) throw orphaned(ref);
    return block;
  }

  /** The endpoints' block at a height or, if the chain has none there, the one before. */
  async atOrBelow(height: number, options: RequestOptions): Promise<Header> {
    const block = await this.tryHeightTwice(height, false, options);
    return block ? this.remember(block) : this.#throughChild(height, options);
  }

  /** The hash that `top`'s chain has at a height, if memory tells. Null where it has no block. */
  recallHash(top: Header, height: number): string | null | undefined {
    let header = top;
    while (header.height > height) {
      const parent = this.known(header.parentHash);
      if (!parent) return (header.height === height + 1 && header.parentHash) || undefined;
      if (parent.height >= header.height) return undefined;
      header = parent;
    }
    return header.height === height ? header.hash : null;
  }

  /** `top` and its ancestors above height `after`, oldest first, each the parent of the next. */
  async link(top: Header, after: number, signal: AbortSignal): Promise<Header[]> {
    const options = { signal, urgent: true };
    const chain: Header[] = [];
    let askedByHeight = false;
    for (let header = top; header.height > after; ) {
      chain.push(header);
      if (header.height === after + 1) break;
      if (!askedByHeight && !this.known(header.parentHash)) {
        askedByHeight = true;
        await this.prefetch(header, after, signal);
      }
      header = await this.#parentOf(header, options);
    }
    return chain.reverse();
  }

  /** Asks at once for the heights above `after` whose blocks on `top`'s chain are not remembered. */
  async prefetch(top: Header, after: number, signal: AbortSignal): Promise<void> {
    let lowest = top;
    for (let next: Header | undefined = top; next && lowest.height > after + 1; next = this.known(lowest.parentHash)) {
      if (next !== top && next.height >= lowest.height) break;
      lowest = next;
    }
    const heights: number[] = [];
    for (let height = Math.max(0, after + 1); height < lowest.height; height++) heights.push(height);
    const blocks = await Promise.all(heights.map((height) => this.tryHeight(height, false, { signal, urgent: true })));
    const headers = [...blocks.flatMap((block) => (block ? this.remember(block) : [])), lowest];
    for (const [i, parent] of headers.slice(0, -1).entries()) {
      if (headers[i + 1].height === parent.height + 1) headers[i + 1].parentHash ||= parent.hash;
    }
  }

  async #parentOf(child: Header, options: RequestOptions): Promise<Header> {
    if (!child.parentHash) {
      const block = await persist(() => this.tryHeight(child.height - 1, false, options), options.signal);
      if (!block) throw new ChainloomError(BLOCK_UNAVAILABLE, `No endpoint has block ${child.height - 1}.`);
      child.parentHash = this.remember(block).hash;
    }
    const ref = { height: child.height - 1, hash: child.parentHash };
    const parent = this.known(ref.hash) ?? this.remember(await this.blockOf(ref, false, options));
    if (parent.height >= child.height) throw orphaned(child);
    return parent;
  }

  /** Only the parent hash of a later block can tell a height without a block from an endpoint that lacks it. */
  async #throughChild(height: number, options: RequestOptions): Promise<Header> {
    for (let distance = 1; distance <= LONGEST_GAP; distance *= 2) {
      const later = await this.tryHeight(height + distance, false, { ...options, height });
      if (!later) continue;
      let header = this.remember(later);
      while (header.height > height) header = await this.#parentOf(header, options);
      return header;
    }
    throw new ChainloomError(BLOCK_UNAVAILABLE, `No endpoint has block ${height}.`);
  }

  /** Lotus refuses a height without a block in words of its own, so the first refusal in unknown words is read. */
  async #request(
    method: string,
    params: unknown[],
    options: RequestOptions,
    toRead: RpcMeaning[] = ["unknown"],
  ): Promise<AnyBlock | undefined> {
    try {
      const throwOn: RpcMeaning[] = [...(options.throwOn ?? []), "block-not-yet-known", ...toRead];
      return (await this.#rpc.request<AnyBlock | null>(method, params, { ...options, throwOn })) ?? undefined;
    } catch (error) {
      const { meaning, message } = expectRpcError(error);
      if (meaning === "block-not-yet-known" || /null round/i.test(message)) return undefined;
      if (toRead.includes(meaning)) return this.#request(method, params, options, []);
      throw error;
    }
  }
}
