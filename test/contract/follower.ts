// A small indexer around a real ChainSync, which keeps what it is given in memory.
import type { BlockAccess, BlockRef } from "../../src/chain/blocks.js";
import type {
  BlockStream,
  ChainReader,
  ChainSync,
  DeliveredBlock,
  PackedSegment,
  Segment,
  StreamEvent,
  SyncLink,
} from "../../src/sync/types.js";
import type { TestChain } from "../support/chain.js";

interface FollowerSetup<Block> {
  sync: ChainSync;
  manifest: { dataSources: { startBlock: number }[] };
  createReader(link: SyncLink): ChainReader;
  open(access: BlockAccess): Block | Promise<Block>;
  onBlock?(block: Block, segment: Segment, reader: ChainReader): unknown;
}

export class BlockFollower<Block extends BlockRef> {
  readonly sync: ChainSync;
  readonly reader: ChainReader;
  blocks: Block[] = [];
  readonly events: StreamEvent[] = [];
  known: DeliveredBlock[] = [];
  final: BlockRef | undefined;
  height: number;
  ended = false;
  requests = 0;
  readonly #first: number;
  readonly #setup: FollowerSetup<Block>;
  #stream: BlockStream | undefined;
  #pending: Promise<StreamEvent> | undefined;

  constructor(setup: FollowerSetup<Block>) {
    const { sync, manifest, createReader } = setup;
    this.sync = sync;
    this.#setup = setup;
    this.height = this.#first = Math.min(...manifest.dataSources.map((each) => each.startBlock)) - 1;
    this.reader = createReader({
      ask: async (request) => {
        if ((request as { kind: string }).kind === "complete") this.requests++;
        return structuredClone(await sync.serve(structuredClone(request)));
      },
      askNow: () => {
        throw new Error("A part was missing, and this thread cannot wait for it.");
      },
    });
  }

  get segments(): PackedSegment[] {
    return this.events.flatMap((event) => (event.kind === "segment" ? event.segment : []));
  }

  get reorgs(): StreamEvent[] {
    return this.events.filter((event) => event.kind === "reorg");
  }

  /** Takes over what another one has stored, as a restart does. */
  resumeFrom({ blocks, known, final, height }: BlockFollower<Block>): this {
    return Object.assign(this, { blocks: [...blocks], known: [...known], final, height });
  }

  reopen(): void {
    this.#stream?.close();
    this.#pending?.catch(() => {});
    this.#stream = this.#pending = undefined;
  }

  /** Undefined if no event comes in that time. */
  async step(millis?: number): Promise<StreamEvent | undefined> {
    this.#stream ??= this.sync.open({
      after: this.height,
      known: [...(this.final ? [this.final] : []), ...this.known],
    });
    this.#pending ??= this.#stream.next();
    const timeout = new Promise<undefined>((resolve) => millis && setTimeout(resolve, millis));
    const event = await Promise.race([this.#pending, timeout]);
    if (!event) return undefined;
    this.#pending = undefined;
    this.events.push(event);
    if (event.kind === "segment") await this.#run(event.segment);
    else if (event.kind === "final") this.#finalize(event.block);
    else if (event.kind === "reorg") this.#undo(event.ancestor);
    else this.ended = true;
    return event;
  }

  async until(done: () => boolean): Promise<this> {
    while (!done()) await this.step(50);
    return this;
  }

  toEnd(): Promise<this> {
    return this.until(() => this.ended);
  }

  toHead(chain: TestChain, hashAt = (height: number) => chain.hash(height)): Promise<this> {
    return this.until(() => (this.known.at(-1) ?? this.final)?.hash === hashAt(chain.head));
  }

  async #run(packed: PackedSegment): Promise<void> {
    if (packed.from !== this.height + 1) throw new Error(`Segment ${packed.from} follows ${this.height}.`);
    const segment = this.reader.read(packed, this.height);
    const taken: Block[] = [];
    try {
      await segment.complete();
      for (let access = segment.take(); access; access = segment.take()) {
        const block = await this.#setup.open(access);
        await this.#setup.onBlock?.(block, segment, this.reader);
        taken.push(block);
      }
    } catch (error) {
      if ((error as { code?: string }).code !== "block-unavailable") throw error;
      this.reader.takeFailure();
      return this.reopen();
    }
    this.blocks = this.blocks.concat(taken);
    this.height = segment.to;
    if (segment.to < packed.to) this.reopen();
    else if (packed.last && packed.final) this.#finalize(packed.last);
    else if (packed.last) this.known.push({ ...packed.last, tally: this.reader.tally(segment.to) });
  }

  #finalize(block: BlockRef): void {
    this.final = block;
    this.known = this.known.filter((ref) => ref.height > block.height);
  }

  #undo(ancestor: BlockRef | undefined): void {
    if (!ancestor && this.final) throw new Error("The reorg is deeper than the final block.");
    this.height = ancestor?.height ?? this.#first;
    this.known = this.known.filter((ref) => ref.height <= this.height);
    this.blocks = this.blocks.filter((block) => block.height <= this.height);
    this.reopen();
  }
}
