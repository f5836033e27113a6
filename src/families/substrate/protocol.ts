// What the handlers' thread asks of the thread that does RPC.

import type { PartName } from "../../chain/blocks.js";

/** The id of the runtime that ran the block, as text. Blocks with an item have it already. */
export const RUNTIME_PART: PartName = { kind: "runtime", id: "" };
/** As JSON from `chain_getHeader`, and from `chain_getBlock`. */
export const HEADER_PART: PartName = { kind: "header", id: "" };
export const BODY_PART: PartName = { kind: "body", id: "" };
/** The value of `System.Events`. */
export const EVENTS_PART: PartName = { kind: "events", id: "" };
/** One extrinsic's bytes. The id is its index. */
export const EXTRINSIC_KIND = "extrinsic";

/** A call with a runtime's id, and the height and hash of a block that it ran. It gives a `RuntimeDescription`. */
export const DESCRIBE_RUNTIME = "chainloom_describeRuntime";

/**
 * A call that reads one storage value. Its parameters are the item's prefix, and then each key's hasher and bytes.
 * The keys are not hashed yet, so that sync can see which of an event's fields they are, and read ahead.
 */
export const READ_STORAGE = "chainloom_readStorage";

/** A call with a height. It gives that block's time. */
export const READ_TIME = "chainloom_readTime";

/** A call with a height, a hash, a method and its parameters. It makes that call at that block. */
export const AT_BLOCK = "chainloom_atBlock";

/** Among the parameters of any other call, this stands for the block's hash. */
export const THIS_BLOCK = "this block";

export function toHex(bytes: Uint8Array): string {
  return `0x${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("hex")}`;
}

/** Undefined for anything but whole bytes of hex. */
export function fromHex(text: unknown): Buffer | undefined {
  if (typeof text !== "string" || !text.startsWith("0x")) return undefined;
  const bytes = Buffer.from(text.slice(2), "hex");
  return bytes.length * 2 + 2 === text.length ? bytes : undefined;
}
