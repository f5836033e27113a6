import { ChainloomError, messageOf } from "../../common/errors.js";

export function undecodable(what: string, runtime: string, cause: unknown): ChainloomError {
  return new ChainloomError(
    "undecodable-block",
    `${what} cannot be decoded with the runtime ${runtime}. If the chain has types of its own, give them in ` +
      `network.chaintypes. To pass over the block, list it in network.bypassBlocks.\n${messageOf(cause)}`,
  );
}
