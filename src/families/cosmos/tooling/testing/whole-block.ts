import type { BlockAccess, HeldPart, PartName } from "../../../../chain/blocks.js";
import { ParsedPart } from "../../../../sync/payload/payload.js";
import { wholeBlockOf } from "../../../../tooling/testing/whole-block.js";
import { allItemsOf, headOf } from "../../blocks/items.js";
import { pack, RESULTS_PART, refOf } from "../../blocks/model.js";
import type { RpcBlock, RpcResults } from "../../blocks/replies.js";
import { partOf } from "../../sync/scanner.js";

/** A block with all of its items and both parts at hand. */
export function wholeBlock(block: RpcBlock, results: RpcResults): BlockAccess {
  const ref = refOf(headOf(block));
  const items = allItemsOf(block, results);
  const held = (name: PartName): HeldPart =>
    new ParsedPart(partOf(name, ref.height, name.kind === RESULTS_PART.kind ? results : block));
  return wholeBlockOf(pack(ref, items), items, held);
}
