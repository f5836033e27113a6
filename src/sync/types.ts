// What sync offers. `ChainSync` lives on the thread that does RPC, and `ChainReader` on the handlers' thread.

import type { BlockAccess, BlockContents, BlockRef } from "../chain/blocks.js";
import type { Params } from "../rpc/dialect.js";
import type { EndpointStatus } from "../rpc/types.js";

/** How many items the handlers were given in `from..to`. */
export interface Tally {
  from: number;
  to: number;
  items: number;
}

/** A block that stored or delivered data rests on. */
export interface DeliveredBlock extends BlockRef {
  /** Stored with a block that is not final, so that a later process can tell whether a second reading finds more. */
  tally?: Tally;
}

/**
 * The heights `from..to`, with all that the manifest wants of them packed into `payload`. Segments leave no gaps.
 * One without heights must be read like any other, once the handlers have run those before it.
 */
export interface PackedSegment {
  from: number;
  to: number;
  /** No block in it can be reorganised. */
  final: boolean;
  /** Its newest block whose hash is known. When it is not final or `atHead`, that is block `to`, with its time. */
  last?: BlockRef;
  /** Set if it will be read again when it is final: the lowest height that awaits that. */
  rereadFrom?: number;
  /** It reaches the newest block that may be indexed so far. */
  atHead: boolean;
  /** Owns its buffer, which is handed over to the other thread. */
  payload: Uint8Array;
}

export type StreamEvent =
  | { kind: "segment"; segment: PackedSegment }
  /** `block`, one of `known` or a delivered segment's `last`, is canonical and now final, and so are those before it. */
  | { kind: "final"; block: BlockRef }
  /**
   * Ends the stream. `ancestor` is the newest of those blocks that is still canonical, if any is. With `isReplay` there
   * was no fork: the blocks after it were delivered without some of their events.
   */
  | { kind: "reorg"; ancestor?: BlockRef; isReplay?: true }
  /** Ends the stream: every source has an end block, and the last has been delivered and is final. */
  | { kind: "end" };

export interface Resume {
  /** The stream begins with the next height. */
  after: number;
  /**
   * Blocks that the stored data rests on, oldest first, which the stream checks at once and goes on watching: the
   * newest final one, if any, then those that are not final yet. Some may lie above `after`.
   */
  known: DeliveredBlock[];
}

export interface BlockStream {
  /** Waits out faults of the endpoints. Rejects when none can ever answer, and once closed. One call at a time. */
  next(): Promise<StreamEvent>;
  close(): void;
}

export interface SyncStatus {
  head?: number;
  finalized?: number;
  /** The newest height that may be indexed so far. */
  target?: number;
  /** When the head last moved, in Unix ms. */
  headMovedAt?: number;
  /** No endpoint tells the newest block, so `head` and `target` are only the last that were heard of. */
  headUnknown?: boolean;
  /** Whether `waitingFor` is an endpoint that fails, and not the chain itself. */
  endpointsFailing?: boolean;
  /** Safe to show. */
  waitingFor?: string;
  cacheHits: number;
  cacheMisses: number;
  /** Handlers' calls that were made ahead, and those of them that no handler then made. */
  guessedCalls: number;
  wastedCalls: number;
  endpoints: EndpointStatus[];
}

export interface SyncOptions {
  /** False indexes final blocks only. */
  unfinalizedBlocks: boolean;
  /** The depth of finality where the chain has no `finalized` tag. The default depends on the chain. */
  blockConfirmations?: number;
  /** Every block will be asked for its time, as history by time and ordered mode do. */
  needsTimes: boolean;
  /** False fetches no call, part or child that a handler has not asked for. */
  guess?: boolean;
  /** Absent turns the cache off. */
  cache?: { folder: string; maxBytes: number };
}

export interface ChainSync {
  /** Checks the chain id. Called once, before all else. The hash is empty if no endpoint has block 0. */
  connect(signal?: AbortSignal): Promise<{ genesisHash: string; metadata?: Record<string, string> }>;
  /** One stream at a time. What has been learned and watched carries over from the last. */
  open(resume: Resume): BlockStream;
  /** The block at that height or, where the chain skips it, the nearest below. */
  blockAt(height: number, signal: AbortSignal): Promise<Required<BlockRef>>;
  /** -1 while no block is final. */
  finalHeight(signal: AbortSignal): Promise<number>;
  /** Answers a `ChainReader`. */
  serve(request: unknown): Promise<unknown>;
  status(): SyncStatus;
  close(): Promise<void>;
}

/** How a `ChainReader` reaches `ChainSync.serve`. Values are cloned; an error keeps its message and own properties. */
export interface SyncLink {
  ask(request: unknown): Promise<unknown>;
  /** Blocks the thread until the answer has come. */
  askNow(request: unknown): unknown;
}

/** The rest of the segment whose block is being run. */
export interface SegmentAhead<Item = unknown> {
  /**
   * Fetches what is missing for sources watched since the segment was packed. Later blocks may appear, and the block
   * last taken may get more `items`. Undefined if nothing is missing, which is cheap to find out.
   */
  complete(): Promise<void> | undefined;
  /** The blocks not yet taken, and those of the segments that have arrived since, for guessing what handlers will read. */
  comingAbove(height: number): Iterable<Pick<BlockContents<Item>, "height" | "items">>;
}

/** A cursor over a segment's blocks: those with wanted items, and those that a handler takes with or without items. */
export interface Segment<Item = unknown> extends SegmentAhead<Item> {
  /**
   * Its last height. `complete` lowers that of a segment whose new sources have too many items to hold. What the
   * stream gave after it is then of no use, and a new stream must go on from here.
   */
  readonly to: number;
  /** The block that `take` would give. */
  peek(): BlockAccess<Item> | undefined;
  take(): BlockAccess<Item> | undefined;
}

/** The segment that follows one, if it has arrived. */
export type NextSegment = (packed: PackedSegment) => PackedSegment | undefined;

export interface ChainReader<Item = unknown> {
  /** Leaves `packed` as it is, so that it can be read again. Skips the blocks up to height `after`. */
  read(packed: PackedSegment, after: number, nextOf?: NextSegment): Segment<Item>;
  /** Adds a child of a template to what is fetched. Without a key it takes items of any key. A repeat is ignored. */
  watch(template: string, key: string | undefined, fromHeight: number): void;
  /**
   * A handler's own call. With `block`, it reads the state at the end of that block: the family pins it, equal
   * calls are merged, and the answer is cached once the block is final.
   * A failure in the node, such as a revert, rejects with `rpcCode` and `rpcData` on the error.
   */
  request(method: string, params: Params, block?: BlockAccess<Item>): Promise<unknown>;
  /**
   * The first failure to get chain data since this was last called; a revert is none. What handlers did after it
   * cannot be trusted, even if they caught the error.
   */
  takeFailure(): Error | undefined;
  /** Of the blocks up to `to`, which have been run, if they await their second reading. */
  tally(to: number): Tally | undefined;
}
