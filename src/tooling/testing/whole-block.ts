// What the families share to run handlers outside a node.

import type { BlockAccess, HeldPart, PackedBlock, PartName } from "../../chain/blocks.js";

/** A node waits for an endpoint for as long as it takes. A test run must end. */
export const CONNECT_MS = 20_000;

/** A block that has its time and every part at hand, so that no read blocks the thread. */
export function wholeBlockOf(
  packed: PackedBlock,
  items: readonly unknown[],
  held: (name: PartName) => HeldPart,
  part: BlockAccess["part"] = async (name) => held(name),
): BlockAccess {
  const { height, hash, timeMs = 0 } = packed;
  return { height, hash, packed, items, knownTimeMs: timeMs, timeMs: () => timeMs, held, partNow: held, part };
}
