import type { BigNumber, utils } from "ethers";
import { toResult, uniqueNames } from "../../abi/shapes.js";
import { WORD_DIGITS, WORD_END, wordTypeOf } from "../../abi/words.js";
import { encoderOf } from "./arguments.js";

/** Gives undefined unless the reply is exactly the expected words. */
export type ReplyReader = (reply: unknown) => readonly unknown[] | undefined;

/** The bundle's own class, so that `instanceof` holds in handlers. */
export type BigNumberClass = Pick<typeof BigNumber, "from">;

const ANY_WORD = "[0-9a-f]{64}";
/** ethers refuses an address with other bits set, where it ignores those around a narrow integer. */
const ADDRESS_WORD = "0{24}[0-9a-f]{40}";

/** Undefined unless every output is one word. */
export function replyReaderOf(outputs: utils.ParamType[], bigNumbers: BigNumberClass): ReplyReader | undefined {
  const types = outputs.flatMap(({ type }) => (encoderOf(type) && wordTypeOf(type)) ?? []);
  // ethers has rules of its own for a name that arrays have too.
  if (types.length < outputs.length || outputs.some(({ name }) => name in [])) return undefined;
  const names = uniqueNames(outputs);
  const plain = new RegExp(`^0x${outputs.map(({ type }) => (type === "address" ? ADDRESS_WORD : ANY_WORD)).join("")}$`);
  const shapes = types.map((type) => ({
    ethers(word: string): unknown {
      const value = type.ethers(word);
      return typeof value === "object" ? bigNumbers.from(value) : value;
    },
  }));
  return (reply) => {
    if (typeof reply !== "string" || !plain.test(reply)) return undefined;
    const words = shapes.map((_, at) => reply.slice(at * WORD_DIGITS, at * WORD_DIGITS + WORD_END));
    return toResult(shapes, names, words);
  };
}
