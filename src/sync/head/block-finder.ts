import type { BlockRef, Header } from "../../chain/blocks.js";
import type { BlockLookup } from "../../chain/sync.js";
import type { Ask } from "../../rpc/dialect.js";
import { expectRpcError } from "../../rpc/error.js";
import type { RequestOptions, RpcClient } from "../../rpc/types.js";
import { orphaned } from "../errors.js";
import { retryUntilFound } from "../retry.js";

export function askWith(rpc: RpcClient, options: RequestOptions): Ask {
  return (method, params) => rpc.request(method, params, options);
}

/** Finds blocks, in any form, on endpoints whose replicas may lag. */
export class BlockFinder<Found extends BlockRef = Header> {
  readonly #rpc: RpcClient;
  readonly #lookup: BlockLookup<Found>;

  constructor(rpc: RpcClient, lookup: BlockLookup<Found>) {
    this.#rpc = rpc;
    this.#lookup = lookup;
  }

  /** Undefined if the node that answered has no block there. With `twice`, the next request may reach one that has. */
  async tryHeight(height: number, options: RequestOptions, twice = false): Promise<Found | undefined> {
    const block = await this.#find({ height, ...options }, (ask) => this.#lookup.byHeight(ask, height));
    if (block?.height === height) return block;
    return twice ? this.tryHeight(height, options) : undefined;
  }

  /** Rejects if the block is orphaned. */
  async blockOf(ref: BlockRef, options: RequestOptions): Promise<Found> {
    const block = await retryUntilFound(async () => {
      const byHash = await this.#find({ height: ref.height, ...options }, (ask) => this.#lookup.byHash(ask, ref));
      const found = byHash ?? (await this.tryHeight(ref.height, options));
      if (found && found.hash !== ref.hash) throw orphaned(ref);
      return found;
    }, options.signal);
    if (!block) throw orphaned(ref);
    return block;
  }

  async #find(options: RequestOptions, find: (ask: Ask) => Promise<Found | undefined>): Promise<Found | undefined> {
    try {
      return await find(
        askWith(this.#rpc, { ...options, throwOn: [...(options.throwOn ?? []), "block-not-yet-known"] }),
      );
    } catch (error) {
      if (expectRpcError(error).meaning === "block-not-yet-known") return undefined;
      throw error;
    }
  }
}
