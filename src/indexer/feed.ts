// One chain's blocks on their way to the handlers. Segments are kept until they are committed, so that a batch
// can run again without asking for them again.

import type { BlockAccess, BlockRef } from "../chain/blocks.js";
import type { Checkpoint } from "../database/batch.js";
import type { ChainReader, DeliveredBlock, PackedSegment, Segment, StreamEvent } from "../sync/types.js";
import type { RemoteHost } from "./host.js";

/** Enough that the handlers never wait for a message, and few enough to take little memory. */
const SEGMENTS_AHEAD = 2;

export type FeedPosition = Omit<Checkpoint, "mappingState">;

export class Feed {
  /** The blocks up to here have been run. */
  position: FeedPosition = { height: 0, anchor: null, time: null };
  /** Set when the stream has ended in a reorg. */
  reorg: { ancestor?: BlockRef } | undefined;
  /** A block that has become final, for the caller to take. */
  newlyFinal: BlockRef | undefined;
  /** The last finished segment reached the head of the chain. */
  atHead = false;
  readonly chainId: string;
  readonly #host: RemoteHost;
  readonly #reader: ChainReader;
  readonly #wake: () => void;
  #stream = 0;
  #asking = false;
  #ended = false;
  /** The stream's end may be wrong: it was decided from children that the replayed blocks may not create again. */
  #endInDoubt = false;
  #failure: { error: unknown } | undefined;
  #segments: PackedSegment[] = [];
  /** How many of the segments have been begun. */
  #begun = 0;
  #current: Segment | undefined;
  #newest: PackedSegment | undefined;
  #finalHeight = -1;
  #sealedHeight = 0;
  /** The chain's head, as of the last segment that reached it. */
  #headHeight = Number.POSITIVE_INFINITY;
  /** When each segment that is at the head or not final arrived. */
  readonly #arrivals = new WeakMap<PackedSegment, number>();

  /** `wake` is called when something has arrived. */
  constructor(chainId: string, host: RemoteHost, reader: ChainReader, wake: () => void) {
    this.chainId = chainId;
    this.#host = host;
    this.#reader = reader;
    this.#wake = wake;
  }

  /** Goes back to the last committed position, keeping the stream. */
  replay(committed: FeedPosition): void {
    this.position = { height: committed.height, anchor: committed.anchor, time: committed.time };
    this.#sealedHeight = committed.height;
    this.#endInDoubt ||= this.#segments.slice(0, this.#begun).some(({ from, to }) => from > to);
    this.#begun = 0;
    this.#current = this.#newest = undefined;
    this.atHead = false;
  }

  async reopen(committed: FeedPosition): Promise<void> {
    this.replay(committed);
    this.#endInDoubt = false;
    this.reorg = this.newlyFinal = undefined;
    this.#finalHeight = -1;
    await this.#openStream();
  }

  /** Drops the segments that are wholly committed. */
  committed(height: number): void {
    for (; this.#begun > 0 && this.#segments[0].to <= height && (this.#begun > 1 || !this.#current); this.#begun--)
      this.#segments.shift();
  }

  peek(): BlockAccess | undefined {
    return this.#current?.peek();
  }

  /** The time of the next block in Unix ms or, while there is none, the earliest that it can have. */
  get nextTime(): number {
    return Math.max(this.peek()?.knownTimeMs ?? 0, this.position.time ?? 0);
  }

  /** When the next block arrived, if it is near the head. */
  get nearHeadSince(): number | undefined {
    return this.peek() && this.#newest && this.#arrivals.get(this.#newest);
  }

  /** Every block that the chain is known to have has been run. */
  get isCaughtUp(): boolean {
    return this.position.height >= this.#headHeight && this.#isDrained();
  }

  /** A stream that opens at the head says nothing until there is a new block, so this asks. */
  async checkCaughtUp(): Promise<void> {
    const target = await this.#host.call("targetHeight", [this.chainId]);
    if (target !== undefined && this.position.height >= target) this.#headHeight = target;
  }

  /** The segment of the block that `peek` gives. */
  get segment(): Segment | undefined {
    return this.#current;
  }

  /** Notes that a block has been run. */
  passed({ height, hash, knownTimeMs }: BlockAccess): void {
    this.position = { height, anchor: { height, hash }, time: this.#timeAfter(knownTimeMs) };
  }

  /** Moves on through the segments that have arrived, until one has a block or the batch should end. */
  async advance(): Promise<void> {
    if (this.#endInDoubt) await this.reopen(this.position);
    while (!this.peek() && (this.#current || (this.#begun < this.#segments.length && !this.#leavesFinalBlocks()))) {
      if (this.#current) await this.#finishSegment(this.#current);
      else await this.#beginSegment();
    }
  }

  /** Whether the position has moved since the last batch was sealed. */
  get hasAdvanced(): boolean {
    return this.position.height !== this.#sealedHeight;
  }

  seal(): void {
    this.#sealedHeight = this.position.height;
  }

  /** The feed has no block now, and waiting for one is no reason to keep a batch open. */
  get endsBatch(): boolean {
    return !this.peek() && !this.ended && (this.atHead || this.failure !== undefined || this.#leavesFinalBlocks());
  }

  /** Why no more blocks will come, if the stream has failed. A failure counts only after the blocks that did come. */
  get failure(): { error: unknown } | undefined {
    return this.#isDrained() ? this.#failure : undefined;
  }

  get ended(): boolean {
    return this.#ended && this.#isDrained();
  }

  /** The newest block that has been looked at, unless it is final. Its tally is stored with it. */
  get witness(): DeliveredBlock | undefined {
    const last = this.#newest?.final ? undefined : this.#newest?.last;
    return last && last.height > this.#finalHeight
      ? { height: last.height, hash: last.hash, tally: this.#reader.tally(this.position.height) }
      : undefined;
  }

  /** Final blocks get a commit of their own, which needs no undo record and which no reorg takes back. */
  #leavesFinalBlocks(): boolean {
    return this.hasAdvanced && this.#newest?.final === true && this.#segments[this.#begun]?.final === false;
  }

  /** A chain's time never goes back, even if that of its blocks does: history and undo rely on it. */
  #timeAfter(blockMs: number | undefined): number | null {
    const { time } = this.position;
    return blockMs === undefined ? time : Math.max(blockMs, time ?? 0);
  }

  #isDrained(): boolean {
    return !this.#current && this.#begun === this.#segments.length;
  }

  /** The new stream goes on from the position, in place of the segments that have not been begun. */
  async #openStream(): Promise<void> {
    this.#stream = 0;
    this.#segments.length = this.#begun;
    this.#asking = this.#ended = false;
    this.#failure = undefined;
    this.#stream = await this.#host.call("openStream", [this.chainId, this.position.height]);
    this.#ask();
  }

  async #beginSegment(): Promise<void> {
    this.#newest = this.#segments[this.#begun++];
    this.#current = this.#reader.read(this.#newest, this.position.height, (packed) =>
      this.#segments.find((_, i) => this.#segments[i - 1] === packed),
    );
    this.atHead = false;
    this.#ask();
    await this.#current.complete();
  }

  async #finishSegment({ to }: Segment): Promise<void> {
    const packed = this.#segments[this.#begun - 1];
    const endsEarly = to < packed.to;
    if (endsEarly) this.#segments[this.#begun - 1] = { ...packed, to, last: undefined, atHead: false };
    const { last, atHead } = this.#segments[this.#begun - 1];
    const { anchor, time } = this.position;
    const newer = last && last.height >= (anchor?.height ?? 0);
    this.position = {
      height: to,
      anchor: newer ? { height: last.height, hash: last.hash } : anchor,
      time: newer ? this.#timeAfter(last.timeMs) : time,
    };
    this.atHead = atHead;
    this.#current = undefined;
    if (endsEarly) await this.#openStream();
  }

  #ask(): void {
    const closed = this.#ended || this.reorg || this.#failure;
    if (this.#asking || closed || this.#segments.length - this.#begun >= SEGMENTS_AHEAD) return;
    this.#asking = true;
    const stream = this.#stream;
    const arrive = (note: () => void): void => {
      if (stream !== this.#stream) return;
      note();
      this.#asking = false;
      this.#ask();
      this.#wake();
    };
    this.#host.call("nextEvent", [this.chainId, stream]).then(
      (event) => event && arrive(() => this.#note(event)),
      (error: unknown) =>
        arrive(() => {
          this.#failure = { error };
        }),
    );
  }

  #noteSegment(segment: PackedSegment): void {
    if (segment.atHead || !segment.final) this.#arrivals.set(segment, performance.now());
    if (segment.from <= segment.to) this.#headHeight = segment.atHead ? segment.to : Number.POSITIVE_INFINITY;
    this.#segments.push(segment);
  }

  #note(event: StreamEvent): void {
    if (event.kind === "segment") this.#noteSegment(event.segment);
    else if (event.kind === "reorg") this.reorg = { ancestor: event.ancestor };
    else if (event.kind === "end") this.#ended = true;
    else {
      this.newlyFinal = event.block;
      this.#finalHeight = event.block.height;
    }
  }
}
