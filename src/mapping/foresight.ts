import type { Foresight } from "../store/types.js";
import type { ChainLog, Segment } from "../sync/types.js";
import { checksumAddress } from "./abi/keccak.js";
import type { Sources, Target } from "./sources.js";
import type { BlockWalk } from "./walk.js";

/** How many logs to look ahead. */
const HORIZON = 2000;
const MOST_DATA_WORDS = 8;
/** Twelve zero bytes, and then more digits than an amount has. */
const LIKELY_ADDRESS = /^0x0{24}(?!0{8})/;

export interface Position {
  sources: Sources;
  segment: Segment;
  walk: BlockWalk;
  target: Target;
}

export function createForesight(position: () => Position | undefined): Foresight {
  return {
    current() {
      const { walk, target } = position() ?? {};
      return walk?.log && target ? { kind: kindOf(target), words: wordsOf(walk.log, target) } : undefined;
    },
    upcoming(kind) {
      const now = position();
      if (!now) return [];
      const { sources, segment, walk } = now;
      return [...walk.logsAhead(), ...segment.upcomingLogs(HORIZON)].flatMap((log) => {
        const target = sources.matchLog(log, walk.block.height, 0).find((match) => kindOf(match) === kind);
        return target ? [wordsOf(log, target)] : [];
      });
    },
  };
}

/** Sources that share a handler share what it reads. */
function kindOf({ handler }: Target): string {
  return handler.spec.name;
}

/**
 * The log's address; each later topic and static word of the data, as an address and as a decimal; the transaction's
 * hash. Then the address and those words again, as handlers are given them: checksummed, or as 32 bytes.
 */
function wordsOf(log: ChainLog, { contract }: Target): string[] {
  const values = log.topics.slice(1);
  const dataWords = Math.min(contract.headWords(log.topics) ?? (log.data.length - 2) >> 6, MOST_DATA_WORDS);
  for (let at = 0; at < dataWords; at++) values.push(`0x${log.data.slice(2 + at * 64, 66 + at * 64).padEnd(64, "0")}`);

  const words = [log.address];
  for (const value of values) words.push(`0x${value.slice(26)}`, BigInt(value).toString());
  words.push(log.transactionHash, checksumAddress(log.address));
  for (const value of values) words.push(LIKELY_ADDRESS.test(value) ? checksumAddress(value) : value);
  return words;
}
