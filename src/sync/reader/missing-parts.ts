import type { BlockRef, PartName } from "../../chain/blocks.js";
import { ChainloomError } from "../../common/errors.js";
import { BLOCK_UNAVAILABLE } from "../errors.js";

/** A node's indexes can trail its blocks, but not by this long once those are final. */
const MAX_WAIT_MS = 20_000;

/** Decides how long a handler's block is run again for a part that the endpoints lack. */
export class MissingParts {
  #awaited: { what: string; since: number } | undefined;

  errorFor(
    { height, hash }: Pick<BlockRef, "height" | "hash">,
    { kind, id }: PartName,
    final: boolean,
  ): ChainloomError {
    const what = `the ${kind}${id && ` of ${id}`} in block ${height} (${hash})`;
    if (!final || this.#awaited?.what !== what) this.#awaited = { what, since: performance.now() };
    if (performance.now() - this.#awaited.since < MAX_WAIT_MS) {
      return new ChainloomError(BLOCK_UNAVAILABLE, `No endpoint has ${what}.`);
    }
    return new ChainloomError(
      "rpc-history-pruned",
      `No endpoint has ${what}, which is final. Add an archive endpoint under network.endpoint, or start from a later block.`,
    );
  }
}
