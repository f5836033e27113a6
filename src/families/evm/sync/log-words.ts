import { SELECTOR_END } from "../manifest/matching.js";
import { isTrace } from "./items.js";
import type { ChainItem, ChainTrace } from "./types.js";

const WORD_DIGITS = 64;
const TOPICS = 4;
const DATA_WORDS = 12;

const ADDRESS_PADDING = "0".repeat(24);
/** Place 0 is the log's address, 1 to 3 are its topics, and the rest are the first words of its data. */
export const WORD_PLACES = TOPICS + DATA_WORDS;

/** The contract that an item is of. For a creation that is its creator, as for a factory's event. */
export function addressOf(item: ChainItem): string {
  if (!isTrace(item)) return item.address;
  return item.type === "create" ? item.from : (item.to ?? item.from);
}

/** A frame has its two parties in place of topics, and its parameters in place of data. */
function traceWordAt(trace: ChainTrace, place: number): string | undefined {
  if (place < TOPICS) {
    const address = [addressOf(trace), trace.from, trace.to][place];
    return address ? ADDRESS_PADDING + address.slice(2) : undefined;
  }
  const start = SELECTOR_END + (place - TOPICS) * WORD_DIGITS;
  return trace.input.length >= start + WORD_DIGITS ? trace.input.slice(start, start + WORD_DIGITS) : undefined;
}

/** 64 hex digits, or undefined if the item has no such word. */
export function wordAt(log: ChainItem, place: number): string | undefined {
  if (isTrace(log)) return traceWordAt(log, place);
  if (place === 0) return ADDRESS_PADDING + log.address.slice(2);
  if (place < TOPICS) return log.topics[place]?.slice(2);
  const start = 2 + (place - TOPICS) * WORD_DIGITS;
  return log.data.length >= start + WORD_DIGITS ? log.data.slice(start, start + WORD_DIGITS) : undefined;
}

export function addressAt(log: ChainItem, place: number): string | undefined {
  const word = wordAt(log, place);
  return word?.startsWith(ADDRESS_PADDING) ? `0x${word.slice(ADDRESS_PADDING.length)}` : undefined;
}
