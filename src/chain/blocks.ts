// Chain data as the engine holds it. A hash is 32 bytes of lower-case hex after "0x", and a time is in Unix ms.

export interface BlockRef {
  height: number;
  hash: string;
  /** Absent when nothing needed it and it would have cost a call. */
  timeMs?: number;
}

export interface Header extends BlockRef {
  /** Empty where the chain's headers name no parent. */
  parentHash: string;
}

/** A block of which only the height may be known so far. */
export type BlockPlace = Pick<BlockRef, "height"> & { hash?: string };

export interface HeightRange {
  from: number;
  to: number;
}

/** A block with the items, such as logs or events, that a filter selects in it. Only the family reads `bytes`. */
export interface PackedBlock extends BlockRef {
  /** How many items `bytes` holds. At 0 the block has nothing for the filter, and `bytes` is empty. */
  count: number;
  bytes: Buffer;
  /** Parts that a range source has brought along. */
  parts?: Part[];
}

/** Something of a block that is fetched apart from its items, such as its body or one receipt. */
export interface PartName {
  /** The engine's own kinds are "time", "call" and "range"; the others are the family's. */
  kind: string;
  /** Empty for the parts that a block has one of. */
  id: string;
}

export interface Part extends PartName {
  height: number;
  bytes: Buffer;
}

/** A call's failure is an outcome only if the node ran the call, as with a revert. */
export type CallOutcome = { result: unknown } | { failure: { message: string; rpcCode?: number; rpcData?: unknown } };

export interface HeldPart extends Part {
  /** The bytes as JSON, parsed once while the block is run. */
  json<Value>(): Value;
}

/** What is in hand of a block. Nothing here fetches. */
export interface BlockContents<Item = unknown> {
  readonly height: number;
  /** Decoded by `DataModel.unpack` on first use. Items stay the same objects when `Segment.complete` adds more. */
  readonly items: readonly Item[];
  /** Present where that is cheaper than all of them. */
  firstItem?(): Item | undefined;
  /** The part, or the wider one that holds it: see `DataModel.widerKinds`. */
  held(name: PartName): HeldPart | undefined;
}

/**
 * A block on the handlers' thread. Reading a part teaches sync to fetch it ahead for the handler with that key. The
 * methods throw if the data cannot be had, as when the block has been orphaned.
 */
export interface BlockAccess<Item = unknown> extends BlockContents<Item> {
  readonly hash: string;
  /** As the family's source packed it. The count may be 0, as in a block that only a block handler wants. */
  readonly packed: PackedBlock;
  /** Set if it is known without a call, which it always is under `SyncOptions.needsTimes`. */
  readonly knownTimeMs: number | undefined;
  /** Blocks the thread on a miss. */
  timeMs(handlerKey: number): number;
  /** Like `held`, but blocks the thread on a miss. */
  partNow(name: PartName, handlerKey: number): HeldPart;
  part(name: PartName, handlerKey: number): Promise<HeldPart>;
}
