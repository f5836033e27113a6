// How a family gets its data, on the thread that does RPC. Head following, finality, reorgs, the cache and prefetching
// are the engine's. A method rejects with `orphaned(block)` of `sync/errors.ts` to have the stream start over.

import type { Logger } from "../common/log.js";
import type { ChainManifest } from "../project/manifest.js";
import type { Ask, Call, RpcDialect } from "../rpc/dialect.js";
import type { RequestOptions, RpcClient } from "../rpc/types.js";
import type { BlockPlace, BlockRef, CallOutcome, Header, HeightRange, PackedBlock, Part, PartName } from "./blocks.js";

export interface FamilySync<Manifest extends ChainManifest = ChainManifest, Filter = unknown> {
  readonly dialect: RpcDialect;
  /** How many blocks behind the head count as final on endpoints that name no final block. */
  finalityDepth(chainId: string): number;
  /** Makes no call, since the endpoints have not been checked yet. */
  connect(rpc: RpcClient, manifest: Manifest, logger: Logger): Connection<Filter>;
}

export interface Connection<Filter = unknown> {
  readonly headers: HeaderSource;
  readonly blocks: BlockSource<Filter>;
  readonly parts: PartSource;
  readonly calls: CallSource;
  /** Ranges over RPC. Absent, they are read from `blocks`, hundreds of blocks at a time. */
  readonly ranges?: RangeSource<Filter>;
  /** Services that are asked for final ranges before RPC is, in order of preference. */
  readonly bulk?: BulkSource<Filter>[];
  /** Present where ranges come from an index, which can leave things out. Their gaps are then checked. */
  readonly evidence?: Evidence<Filter>;
  /** Called once the endpoints are known. Rejects if none offers what the project needs. */
  checkEndpoints?(signal: AbortSignal | undefined): Promise<void>;
  /** Further keys for `_metadata`, such as the chain's name. */
  metadata?(signal: AbortSignal | undefined): Promise<Record<string, string>>;
  /** Removes the blocks' times if they cannot be believed. */
  checkTimes?(blocks: PackedBlock[]): Promise<void>;
}

/** Each gives undefined if the node that answered has no such block. The engine aims `ask`, and tries again. */
export interface BlockLookup<Found extends BlockRef = Header> {
  byHeight(ask: Ask, height: number): Promise<Found | undefined>;
  byHash(ask: Ask, block: BlockRef): Promise<Found | undefined>;
}

export interface HeaderSource extends BlockLookup {
  latest(ask: Ask): Promise<Header | undefined>;
  /** Absent where every block is final. */
  finalized?(ask: Ask): Promise<Header | undefined>;
  /** The header in what `RpcDialect.newHeads` pushes. Without one, a push makes the engine ask for the latest. */
  pushed?(message: unknown): Header | undefined;
}

export interface BlockSource<Filter> {
  /**
   * One block, with a count of 0 if the filter selects nothing in it. With a hash, the answer must be of that very
   * block. Undefined if no endpoint has it just now. Calls that are made together travel in batches.
   */
  read(filter: Filter, block: BlockPlace, options: RequestOptions): Promise<PackedBlock | undefined>;
  /**
   * The blocks of a final range that are worth reading, in order: to get hashes in bulk, or to skip blocks that cannot
   * match. By default, every height.
   */
  locate?(filter: Filter, range: HeightRange, options: RequestOptions): Promise<BlockPlace[]>;
  /** Present where `read` rests on an index that can trail its blocks. They are then read again once final. */
  readonly index?: HeadIndex<Filter>;
}

export interface HeadIndex<Filter> {
  /** One node's answer, which may lack blocks at its end or be of another fork. Undefined if it took several nodes. */
  readUnverified(filter: Filter, range: HeightRange, signal: AbortSignal): Promise<PackedBlock[] | undefined>;
  /** What a header that is in hand says of whether the filter selects anything in its block. */
  expect(filter: Filter, block: BlockRef): "nothing" | "something" | "unknown";
  /** Is told of each block read, to learn whether headers can rule anything out. */
  observe(block: PackedBlock): void;
  /** Reads one block without the index, if it has anything. Rejects while the index trails and nothing can stand in. */
  rebuildBlock(filter: Filter, block: BlockRef, signal: AbortSignal): Promise<PackedBlock | undefined>;
}

export interface FetchedParts {
  /** With its time if the part "time" was wanted, for which `parts` needs no entry. */
  block: BlockRef;
  /** A wanted part that is left out is asked for again when a handler reads it. */
  parts: Part[];
  /** Parts that are given to handlers but not cached, because endpoints differ on them. */
  uncached?: Part[];
}

export interface PartSource {
  /** With a hash, the parts must be of that very block. Undefined only if the chain has no block at that height. */
  read(block: BlockPlace, wanted: PartName[], options: RequestOptions): Promise<FetchedParts | undefined>;
  /** The bytes of each kind of part on a busy chain, until its size has been seen. */
  readonly usualBytes?: Readonly<Record<string, number>>;
  /** Roughly the bytes that fetching these parts of one block takes. By default, the sum of `costOf` each. */
  weigh?(wanted: readonly PartName[], costOf: (kind: string) => number): number;
}

/** A handler's call. With `block`, the family pins it to the state at the end of that block. */
export interface StateCall extends Call {
  block?: BlockRef & { final: boolean };
}

export interface CallResult {
  outcome: CallOutcome;
  /** Every node would give it, so it may be cached. */
  lasting: boolean;
}

export interface CallSource {
  /** Rejects if the endpoints fail, which stops the block even if its handler catches the error. */
  call(call: StateCall, options: RequestOptions): Promise<CallResult>;
}

/** What `endpoints` say that a filter selects in a range. The heights that `blocks` leaves out are its gaps. */
export interface Claim extends HeightRange {
  blocks: PackedBlock[];
  /** By name. None if the answer rests on no index. */
  endpoints: string[];
  /** The filter was split, so different nodes may have answered. */
  pieced?: true;
}

export interface RangeRequest extends HeightRange {
  signal: AbortSignal;
  /** Endpoints to ask only if no other will answer. */
  avoid?: ReadonlySet<string>;
  /** The kinds of part that handlers will read, which the source may bring along in `PackedBlock.parts`. */
  partKinds?: readonly string[];
}

export interface RangeAdvice {
  /** How many heights the next range should span, and how many ranges are worth having in flight. */
  width: number;
  inFlight: number;
}

export interface RangeSource<Filter> {
  advise(filter: Filter): RangeAdvice;
  /** The blocks in which the filter selects something, in order. The answer may stop short of `to`. */
  read(filter: Filter, request: RangeRequest): Promise<Claim>;
}

/** RPC takes over for a while after any failure, except a `ChainloomError` of code "bad-setting", which stops the chain. */
export interface BulkSource<Filter> {
  /** Safe to show. */
  readonly name: string;
  /** The newest height that it says it has. */
  height(signal: AbortSignal): Promise<number>;
  advise(filter: Filter): RangeAdvice;
  /** Like `RangeSource.read`, or undefined if it cannot serve this filter. */
  read(filter: Filter, request: RangeRequest): Promise<BulkAnswer | undefined>;
}

export interface BulkAnswer {
  blocks: PackedBlock[];
  /** The last block that was read through, matching or not: the answer is believed no further, and RPC checks its hash. */
  last: BlockRef;
  /** Where the replica that answered ends, which may be below the source's `height`. */
  height?: number;
}

export type Finding =
  /** The endpoint's index has what the samples show. */
  | "complete"
  /** Its index lacks something that its blocks have. */
  | "missing"
  /** The replica that answered has not reached the range's end. */
  | "lagging"
  | "unknown";

/** Ways to learn what a range holds that draw on something besides the index. `sync/verify` decides when. */
export interface Evidence<Filter> {
  /** The filter that selects every item. */
  readonly everything: Filter;
  /** The endpoints that could be asked now. */
  endpoints(): string[];
  /** Compares an endpoint's index with its blocks at these heights, up to the first that tells unless `all` is set. */
  sample(filter: Filter, endpoint: string, heights: number[], all: boolean, signal: AbortSignal): Promise<Finding>;
  /**
   * Whether a gap stays empty in an answer that shows its node to have had the gap's last block. Where no
   * answer can show that, it asks `tries` times.
   */
  checkReach(filter: Filter, endpoint: string, gap: HeightRange, tries: number, signal: AbortSignal): Promise<Finding>;
  /** Reads a range without the index. Undefined if that cannot be done. */
  rebuild(filter: Filter, range: HeightRange, signal: AbortSignal): Promise<Claim | undefined>;
}
