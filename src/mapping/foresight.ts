import type { Foresight } from "../store/types.js";
import type { ChainLog, Segment } from "../sync/types.js";
import type { Sources, Target } from "./sources.js";
import type { BlockWalk } from "./walk.js";

/** How many logs to look ahead. */
const HORIZON = 2000;
const MOST_DATA_WORDS = 8;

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

/** The log's address; each later topic and each static word of the data, as an address and as a decimal; the hash. */
function wordsOf(log: ChainLog, { contract }: Target): string[] {
  const words = [log.address];
  const addWord = (digits: string): number => words.push(`0x${digits.slice(24)}`, BigInt(`0x0${digits}`).toString());
  for (const topic of log.topics.slice(1)) addWord(topic.slice(2));
  const dataWords = Math.min(contract.headWords(log.topics) ?? (log.data.length - 2) >> 6, MOST_DATA_WORDS);
  for (let word = 0; word < dataWords; word++) addWord(log.data.slice(2 + word * 64, 66 + word * 64));
  words.push(log.transactionHash);
  return words;
}
