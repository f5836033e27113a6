// A pattern is the text of a call with the values that came from an item replaced by their places in it.

import type { BlockContents } from "../../chain/blocks.js";
import type { ItemValues } from "../../chain/model.js";
import type { SourceIndex } from "../plan/sources.js";

export interface Shape {
  /** The event of the items that lead to the call. Undefined for a call that each wanted block leads to. */
  event: string | undefined;
  text: string;
  /** The key of the item that it was seen with. */
  key: string | undefined;
}

const MAX_ITEMS_SEARCHED = 256;
/** JSON has no raw control characters, so this cannot be mistaken for a call's own text. */
const MARK = "\t";
const MARKS = /\t(.)/g;
const FIRST_PLACE_CHARACTER = 0x100;
/** A short value, or one of zeros, would also be found by chance, as across the padding of two others. */
const TOO_COMMON = /^(.{0,7}|\W*(0x)?0*\W*)$/;

function generalize(call: string, item: unknown, values: ItemValues<unknown>): string {
  let text = call;
  for (let place = 0; place < values.places; place++) {
    const value = values.at(item, place);
    if (value && !TOO_COMMON.test(value))
      text = text.replaceAll(value, MARK + String.fromCharCode(FIRST_PLACE_CHARACTER + place));
  }
  return text;
}

/** The patterns that would have foretold a call in this block, those that use an item's values first. */
export function shapesOf(call: string, block: BlockContents, sources: SourceIndex): Shape[] {
  const { values, keys } = sources.model;
  const shapes = block.items.slice(0, MAX_ITEMS_SEARCHED).flatMap((item): Shape[] => {
    if (!sources.isHandled(item)) return [];
    const text = values ? generalize(call, item, values) : call;
    return [{ event: values?.eventOf(item) ?? "", text, key: keys?.ofItem(item) }];
  });
  if (sources.wantsBlock(block.height)) shapes.push({ event: undefined, text: call, key: undefined });
  return shapes.sort((a, b) => a.text.length - b.text.length);
}

/** The calls that a pattern foretells for a block. Without a key, items of any key lead to them. */
export function foretell({ event, text, key }: Shape, block: BlockContents, sources: SourceIndex): string[] {
  if (event === undefined) return sources.wantsBlock(block.height) ? [text] : [];
  const { values, keys } = sources.model;
  return block.items.flatMap((item) => {
    const isAlike = (values?.eventOf(item) ?? "") === event && (!key || keys?.ofItem(item) === key);
    if (!isAlike || !sources.isHandled(item)) return [];
    let isWhole = true;
    const call = text.replace(MARKS, (_, place: string) => {
      const value = values?.at(item, place.charCodeAt(0) - FIRST_PLACE_CHARACTER);
      isWhole &&= value !== undefined;
      return value ?? "";
    });
    return isWhole ? call : [];
  });
}
