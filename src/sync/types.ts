// What sync offers. `ChainSync` lives on the thread that does RPC, and `ChainReader` on the handlers' thread.

import type { EndpointStatus } from "../rpc/types.js";

export interface RpcLog {
  address: string;
  topics: string[];
  data: string;
  blockNumber: string;
  blockHash: string;
  blockTimestamp?: string | number;
  transactionHash: string;
  transactionIndex: string;
  logIndex: string;
  removed?: boolean;
}

export interface RpcTransaction {
  hash: string;
  [field: string]: unknown;
}

export interface RpcBlock<Transaction = string> {
  number: string;
  hash: string;
  parentHash: string;
  timestamp: string;
  transactions: Transaction[];
  [field: string]: unknown;
}

export interface RpcReceipt {
  transactionHash: string;
  logs: RpcLog[];
  [field: string]: unknown;
}

export interface BlockRef {
  height: number;
  hash: string;
  /** Unix seconds. Absent when nothing needed it and it would have cost a call. */
  time?: number;
  /**
   * On the last block of a segment that is not final: how many blocks from height `from` up to it had events. It is
   * stored with the block, so that a later process can tell whether a second reading finds more.
   */
  tally?: { from: number; blocks: number };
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
  /** It reaches the newest block that may be indexed so far. */
  atHead: boolean;
  /** Owns its buffer, which is handed over to the other thread. */
  payload: Uint8Array;
}

export type StreamEvent =
  | { kind: "segment"; segment: PackedSegment }
  /** `block`, one of `known` or a delivered segment's `last`, is canonical and now final, and so are those before it. */
  | { kind: "final"; block: BlockRef }
  /** Ends the stream. `ancestor` is the newest of those blocks that is still canonical, if any is. */
  | { kind: "reorg"; ancestor?: BlockRef }
  /** Ends the stream: every source has an end block, and the last has been delivered and is final. */
  | { kind: "end" };

export interface Resume {
  /** The stream begins with the next height. */
  after: number;
  /**
   * Blocks that the stored data rests on, oldest first, which the stream checks at once and goes on watching: the
   * newest final one, if any, then those that are not final yet. Some may lie above `after`.
   */
  known: BlockRef[];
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
  endpoints: EndpointStatus[];
}

export interface SyncOptions {
  /** False indexes final blocks only. */
  unfinalizedBlocks: boolean;
  /** The depth of finality where the chain has no `finalized` tag. The default depends on the chain. */
  blockConfirmations?: number;
  /** Every block will be asked for its time, as history by time and ordered mode do. */
  needsTimes: boolean;
  /** Absent turns the cache off. */
  cache?: { folder: string; maxBytes: number };
}

export interface ChainSync {
  /** Checks the chain id. Called once, before all else. The hash is empty if no endpoint has block 0. */
  connect(signal?: AbortSignal): Promise<{ genesisHash: string }>;
  /** One stream at a time. What has been learned and watched carries over from the last. */
  open(resume: Resume): BlockStream;
  /** The block at that height or, where the chain skips it, the nearest below. */
  blockAt(height: number, signal: AbortSignal): Promise<BlockRef & { time: number }>;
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

/** Hex is lower case. */
export interface ChainLog {
  address: string;
  topics: string[];
  data: string;
  transactionHash: string;
  transactionIndex: number;
  logIndex: number;
}

/**
 * A block with something for a handler. The methods block the thread on a miss, and widen what is fetched ahead for
 * the handler with that key. They throw if the data cannot be had, as when the block has been orphaned.
 */
export interface ChainBlock {
  readonly height: number;
  readonly hash: string;
  /** Logs that may match a handler, in order. There can be others among them. */
  readonly logs: readonly ChainLog[];
  /** Unix seconds, if that is known without a call. It always is under `needsTimes`. */
  readonly knownTime: number | undefined;
  time(handlerKey: number): number;
  header(handlerKey: number): RpcBlock<unknown>;
  transactions(handlerKey: number): RpcTransaction[];
  /** Undefined for a system log's transaction, which no block lists. */
  transaction(hash: string, handlerKey: number): RpcTransaction | undefined;
  /** Every log of the block, from any contract. */
  allLogs(handlerKey: number): readonly ChainLog[];
  receipt(hash: string, handlerKey: number): Promise<RpcReceipt>;
}

/** The rest of the segment whose block is being run. */
export interface SegmentAhead {
  /**
   * Fetches what is missing for sources watched since the segment was packed. Later blocks may appear, and the block
   * last taken may get a longer `logs`, in which the logs that it had stay the same objects. Undefined if nothing is
   * missing, which is cheap to find out.
   */
  complete(): Promise<void> | undefined;
  /** The blocks not yet taken, and those of the segments that have arrived since, for guessing what handlers will read. */
  comingAbove(height: number): Iterable<Pick<ChainBlock, "height" | "logs">>;
}

/** A cursor over a segment's blocks: those with wanted logs, and those that a transaction or block handler wants. */
export interface Segment extends SegmentAhead {
  /**
   * Its last height. `complete` lowers that of a segment whose new sources have too many logs to hold. What the
   * stream gave after it is then of no use, and a new stream must go on from here.
   */
  readonly to: number;
  /** The block that `take` would give. */
  peek(): ChainBlock | undefined;
  take(): ChainBlock | undefined;
}

/** The segment that follows one, if it has arrived. */
export type NextSegment = (packed: PackedSegment) => PackedSegment | undefined;

export interface ChainReader {
  /** Leaves `packed` as it is, so that it can be read again. Skips the blocks up to height `after`. */
  read(packed: PackedSegment, after: number, nextOf?: NextSegment): Segment;
  /** Adds an instance of a template to what is fetched. No address means every contract. A repeat is ignored. */
  watch(template: string, address: string | undefined, fromHeight: number): void;
  /**
   * A handler's own call. With `block`, it reads the state at the end of that block: the reader adds the block to
   * `params` as the last one, merges equal calls, and caches the answer once the block is final.
   * A revert rejects with `rpcCode` and `rpcData` on the error.
   */
  request(method: string, params: unknown[], block?: ChainBlock): Promise<unknown>;
  /**
   * The first failure to get chain data since this was last called; a revert is none. What handlers did after it
   * cannot be trusted, even if they caught the error.
   */
  takeFailure(): Error | undefined;
}
