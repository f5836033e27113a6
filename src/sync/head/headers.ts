import { LRUCache } from "lru-cache";
import type { BlockRef, Header } from "../../chain/blocks.js";
import type { BlockLookup } from "../../chain/sync.js";
import { ChainloomError } from "../../common/errors.js";
import type { RequestOptions, RpcClient } from "../../rpc/types.js";
import { BLOCK_UNAVAILABLE, orphaned } from "../errors.js";
import { retryUntilFound } from "../retry.js";
import { BlockFinder } from "./block-finder.js";

const MAX_HEADERS = 8192;
/** The longest run of heights without a block that is stepped over. */
const MAX_GAP = 1024;

/** Headers by height and by hash, and the parent links between recent ones. It holds no view on which are canonical. */
export class Headers {
  readonly #finder: BlockFinder;
  readonly #byHash = new LRUCache<string, Header>({ max: MAX_HEADERS });

  constructor(rpc: RpcClient, lookup: BlockLookup) {
    this.#finder = new BlockFinder(rpc, lookup);
  }

  remember(header: Header): Header {
    header.parentHash ||= this.known(header.hash)?.parentHash ?? "";
    this.#byHash.set(header.hash, header);
    return header;
  }

  known(hash: string): Header | undefined {
    return this.#byHash.get(hash);
  }

  /** Undefined if the node that answered has no block at that height. With `twice`, a second node is tried. */
  async tryHeight(height: number, options: RequestOptions, twice = false): Promise<Header | undefined> {
    const header = await this.#finder.tryHeight(height, options, twice);
    return header && this.remember(header);
  }

  async of(block: BlockRef, options: RequestOptions): Promise<Header> {
    return this.known(block.hash) ?? this.remember(await this.#finder.blockOf(block, options));
  }

  /** The endpoints' block at a height or, if the chain has none there, the one before. */
  async atOrBelow(height: number, options: RequestOptions): Promise<Header> {
    return (await this.tryHeight(height, options, true)) ?? this.throughChild(height, options);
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
    const blocks = await Promise.all(heights.map((height) => this.#finder.tryHeight(height, { signal, urgent: true })));
    const headers = [...blocks.flatMap((block) => (block ? this.remember(block) : [])), lowest];
    for (const [i, parent] of headers.slice(0, -1).entries()) {
      if (headers[i + 1].height === parent.height + 1) headers[i + 1].parentHash ||= parent.hash;
    }
  }

  async #parentOf(child: Header, options: RequestOptions): Promise<Header> {
    if (!child.parentHash) {
      const block = await retryUntilFound(() => this.#finder.tryHeight(child.height - 1, options), options.signal);
      if (!block) throw new ChainloomError(BLOCK_UNAVAILABLE, `No endpoint has block ${child.height - 1}.`);
      child.parentHash = this.remember(block).hash;
    }
    const ref = { height: child.height - 1, hash: child.parentHash };
    const parent = await this.of(ref, options);
    if (parent.height >= child.height) throw orphaned(child);
    return parent;
  }

  /** Only the parent hash of a later block can tell a height without a block from an endpoint that lacks it. */
  async throughChild(height: number, options: RequestOptions): Promise<Header> {
    for (let distance = 1; distance <= MAX_GAP; distance *= 2) {
      const later = await this.#finder.tryHeight(height + distance, { ...options, height });
      if (!later) continue;
      let header = this.remember(later);
      while (header.height > height) header = await this.#parentOf(header, options);
      return header;
    }
    throw new ChainloomError(BLOCK_UNAVAILABLE, `No endpoint has block ${height}.`);
  }
}
