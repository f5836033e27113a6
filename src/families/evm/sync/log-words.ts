import type { ChainLog } from "./types.js";

const WORD_DIGITS = 64;
const TOPICS = 4;
const DATA_WORDS = 12;

const ADDRESS_PADDING = "0".repeat(24);
/** Place 0 is the log's address, 1 to 3 are its topics, and the rest are the first words of its data. */
export const WORD_PLACES = TOPICS + DATA_WORDS;

/** 64 hex digits, or undefined if the log has no such word. */
export function wordAt(log: ChainLog, place: number): string | undefined {
  if (place === 0) return ADDRESS_PADDING + log.address.slice(2);
  if (place < TOPICS) return log.topics[place]?.slice(2);
  const start = 2 + (place - TOPICS) * WORD_DIGITS;
  return log.data.length >= start + WORD_DIGITS ? log.data.slice(start, start + WORD_DIGITS) : undefined;
}

export function addressAt(log: ChainLog, place: number): string | undefined {
  const word = wordAt(log, place);
  return word?.startsWith(ADDRESS_PADDING) ? `0x${word.slice(ADDRESS_PADDING.length)}` : undefined;
}
