import type { Foresight, Words } from "../store/types.js";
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

export function createForesight(chainId: string, position: () => Position | undefined): Foresight {
  // Sources that share a handler share what it reads.
  const kindOf = ({ handler }: Target): string => `${handler.spec.name} ${chainId}`;
  return {
    current() {
      const { walk, target } = position() ?? {};
      if (!walk?.log || !target) return undefined;
      return { kind: kindOf(target), height: walk.block.height, words: new LogWords(walk.log, target) };
    },
    upcoming(after) {
      const now = position();
      const upcoming = { events: [] as Words[], through: after };
      if (!now) return upcoming;
      const { sources, segment, walk } = now;
      const { name } = now.target.handler.spec;
      let seen = 0;
      function add(height: number, logs: readonly ChainLog[]): void {
        for (const log of logs) {
          const target = sources.matchLog(log, height, 0).find(({ handler }) => handler.spec.name === name);
          if (target) upcoming.events.push(new LogWords(log, target));
        }
        seen += logs.length;
        upcoming.through = height;
      }
      if (walk.block.height > after) add(walk.block.height, walk.logsFromHere());
      for (const block of segment.comingAbove(after)) {
        if (seen >= HORIZON) break;
        add(block.height, block.logs);
      }
      return upcoming;
    },
  };
}

/**
 * The log's address and its transaction's hash, and the address again, checksummed. Then each later topic and static
 * word of the data three times: as an address, as a decimal, and as handlers are given it, checksummed or as 32 bytes.
 */
class LogWords implements Words {
  readonly length: number;
  readonly #log: ChainLog;

  constructor(log: ChainLog, { contract }: Target) {
    const dataWords = Math.min(contract.headWords(log.topics) ?? (log.data.length - 2) >> 6, MOST_DATA_WORDS);
    this.length = 3 * (Math.max(1, log.topics.length) + dataWords);
    this.#log = log;
  }

  at(position: number): string | undefined {
    const { address, transactionHash, topics, data } = this.#log;
    const [place, form] = [Math.floor(position / 3), position % 3];
    if (position >= this.length) return undefined;
    if (place === 0) return form === 0 ? address : form === 1 ? transactionHash : checksumAddress(address);
    const start = 2 + 64 * (place - Math.max(1, topics.length));
    const value = topics[place] ?? `0x${data.slice(start, start + 64).padEnd(64, "0")}`;
    if (form === 0) return `0x${value.slice(26)}`;
    if (form === 1) return BigInt(value).toString();
    return LIKELY_ADDRESS.test(value) ? checksumAddress(value) : value;
  }
}
