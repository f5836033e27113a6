import type { BlockRef } from "../chain/blocks.js";
import { ChainloomError } from "../common/errors.js";

/** The chain has changed under a request, or an endpoint does not have the block yet. Starting over may help. */
export const BLOCK_UNAVAILABLE = "block-unavailable";

export function orphaned({ height, hash }: Pick<BlockRef, "height" | "hash">): ChainloomError {
  return new ChainloomError(BLOCK_UNAVAILABLE, `Block ${height} (${hash}) is not on the endpoints' chain.`);
}
