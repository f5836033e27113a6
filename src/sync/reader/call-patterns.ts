// A pattern is the text of a call with the words that came from a log replaced by their places in it.

import { ADDRESS_PADDING, PLACES, wordAt } from "../plan/log-words.js";
import type { Sources } from "../plan/sources.js";
import type { ChainLog } from "../types.js";
import type { SegmentBlock } from "./block.js";

export interface Shape {
  /** The first topic of the logs that lead to the call. Undefined for a transaction or block handler's call. */
  event: string | undefined;
  text: string;
  /** The contract whose log it was seen with. */
  address: string | undefined;
}

const LOGS_SEARCHED = 256;
/** JSON has no raw control characters, so these cannot be mistaken for a call's own text. */
const WORD_MARK = "\t";
const ADDRESS_MARK = "\n";
const MARKS = /([\t\n])([a-z])/g;
const FIRST_LETTER = "a".charCodeAt(0);

function generalize(call: string, log: ChainLog): string {
  let text = call;
  for (const place of PLACES) {
    const word = wordAt(log, place);
    if (!word) continue;
    const letter = String.fromCharCode(FIRST_LETTER + place);
    const address = word.slice(ADDRESS_PADDING.length);
    const isAddress = word.startsWith(ADDRESS_PADDING);
    // A zero word would be found across the padding of any two others.
    if (isAddress && /^0+$/.test(address)) continue;
    text = text.replaceAll(word, WORD_MARK + letter);
    if (isAddress) text = text.replaceAll(`"0x${address}"`, `"0x${ADDRESS_MARK}${letter}"`);
  }
  return text;
}

/** The patterns that would have foretold a call in this block, those that use a log's words first. */
export function shapesOf(call: string, block: SegmentBlock, sources: Sources): Shape[] {
  const logs = block.logs.slice(0, LOGS_SEARCHED).filter((log) => sources.isHandled(log));
  const shapes: Shape[] = logs.map((log) => ({
    event: log.topics[0] ?? "",
    text: generalize(call, log),
    address: log.address,
  }));
  if (sources.wantsBlock(block.height)) shapes.push({ event: undefined, text: call, address: undefined });
  return shapes.sort((a, b) => a.text.length - b.text.length);
}

/** The calls that a pattern foretells for a block. Without an address, any contract's logs lead to them. */
export function foretell({ event, text, address }: Shape, block: SegmentBlock, sources: Sources): string[] {
  if (event === undefined) return sources.wantsBlock(block.height) ? [text] : [];
  return block.logs.flatMap((log) => {
    if ((log.topics[0] ?? "") !== event || (address && log.address !== address) || !sources.isHandled(log)) return [];
    return text.replace(MARKS, (_, mark: string, letter: string) => {
      const word = wordAt(log, letter.charCodeAt(0) - FIRST_LETTER) ?? "";
      return mark === WORD_MARK ? word : word.slice(ADDRESS_PADDING.length);
    });
  });
}
