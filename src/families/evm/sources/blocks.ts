import { LRUCache } from "lru-cache";
import type { BlockRef, Header } from "../../../chain/blocks.js";
import type { BlockLookup, HeaderSource } from "../../../chain/sync.js";
import { ChainloomError } from "../../../common/errors.js";
import { toQuantity } from "../../../common/quantity.js";
import type { Ask } from "../../../rpc/dialect.js";
import type { RequestOptions, RpcClient } from "../../../rpc/types.js";
import { BLOCK_UNAVAILABLE } from "../../../sync/errors.js";
import { BlockFinder } from "../../../sync/head/block-finder.js";
import { Headers } from "../../../sync/head/headers.js";
import { isZeroHash } from "../sync/block.js";
import type { AnyBlock } from "../sync/types.js";

const MAX_REPLIES = 64;
const MAX_BLOOMS = 512;

type Found = Header & { reply: AnyBlock };

function readHeader(block: AnyBlock): Header | undefined {
  const height = Number(block.number ?? Number.NaN);
  const timeMs = Number(block.timestamp ?? (height === 0 ? 0 : Number.NaN)) * 1000;
  if (!Number.isSafeInteger(height) || typeof block.hash !== "string" || !(timeMs >= 0)) return undefined;
  const parentHash = isZeroHash(block.parentHash ?? "0x") ? "" : String(block.parentHash).toLowerCase();
  return { height, hash: block.hash.toLowerCase(), parentHash, timeMs };
}

export function headerOf(block: AnyBlock): Header {
  const header = readHeader(block);
  if (header) return header;
  throw new ChainloomError(BLOCK_UNAVAILABLE, "An endpoint sent a block without a number, a hash or a time.");
}

function askByNumber(ask: Ask, block: number | string, full = false): Promise<AnyBlock | null> {
  return ask("eth_getBlockByNumber", [typeof block === "number" ? toQuantity(block) : block, full]);
}

function lookupOf(full: boolean): BlockLookup<Found> {
  const found = (reply: AnyBlock | null): Found | undefined => (reply ? { ...headerOf(reply), reply } : undefined);
  return {
    byHeight: async (ask, height) => found(await askByNumber(ask, height, full)),
    byHash: async (ask, { hash }) => found(await ask("eth_getBlockByHash", [hash, full])),
  };
}

/** Headers for the engine, and the endpoints' own replies for the other sources. */
export class EvmBlocks implements HeaderSource {
  readonly #headers: Headers;
  readonly #finders: BlockFinder<Found>[];
  readonly #replies = new LRUCache<string, AnyBlock>({ max: MAX_REPLIES });
  readonly #withoutTransactions = new LRUCache<string, Partial<AnyBlock>>({ max: MAX_BLOOMS });

  constructor(rpc: RpcClient) {
    this.#headers = new Headers(rpc, this);
    this.#finders = [false, true].map((full) => new BlockFinder(rpc, lookupOf(full)));
  }

  async byHeight(ask: Ask, height: number): Promise<Header | undefined> {
    return this.#remember(await askByNumber(ask, height));
  }

  async byHash(ask: Ask, { hash }: BlockRef): Promise<Header | undefined> {
    return this.#remember(await ask("eth_getBlockByHash", [hash, false]));
  }

  async latest(ask: Ask): Promise<Header | undefined> {
    return this.#remember(await askByNumber(ask, "latest"));
  }

  async finalized(ask: Ask): Promise<Header | undefined> {
    const block = await askByNumber(ask, "finalized");
    return block?.hash ? this.#remember(block) : undefined;
  }

  pushed(message: unknown): Header | undefined {
    const block: AnyBlock = Object(message);
    return readHeader(block) && this.#remember(block);
  }

  /** The endpoint's own reply, for a block that was seen lately. */
  recentReply(hash: string): AnyBlock | undefined {
    return this.#replies.get(hash);
  }

  /** The same, or else what is left of it: a pushed or an older header lists no transactions. */
  recentHeader(hash: string): Partial<AnyBlock> | undefined {
    return this.#replies.get(hash) ?? this.#withoutTransactions.get(hash);
  }

  /** The hash at a height, if the node that answers has a block there. */
  async hashAt(height: number, options: RequestOptions): Promise<string | undefined> {
    return (await this.#headers.tryHeight(height, options))?.hash;
  }

  atOrBelow(height: number, options: RequestOptions): Promise<Header> {
    return this.#headers.atOrBelow(height, options);
  }

  /** Undefined only if the chain is shown to have no block at that height. */
  async blockAt(height: number, full: boolean, options: RequestOptions): Promise<AnyBlock | undefined> {
    const direct = await this.#finders[Number(full)].tryHeight(height, options, true);
    if (direct) return direct.reply;
    const header = await this.#headers.throughChild(height, options);
    return header.height === height ? this.blockOf(header, full, options) : undefined;
  }

  async blockOf(ref: BlockRef, full: boolean, options: RequestOptions): Promise<AnyBlock> {
    return (await this.#finders[Number(full)].blockOf(ref, options)).reply;
  }

  #remember(block: AnyBlock | null): Header | undefined {
    if (!block) return undefined;
    const header = headerOf(block);
    this.#withoutTransactions.set(header.hash, { ...block, transactions: undefined });
    // A pushed head lists no transactions, so it cannot stand in for a block.
    if (block.transactions) this.#replies.set(header.hash, block);
    return header;
  }
}
