import type { PartName } from "../../chain/blocks.js";
import { type Payload, partKey, readPayload } from "../payload/payload.js";
import { announcedIn, coveredByAny, findFactoryEvent } from "../plan/factory-events.js";
import type { SourceIndex } from "../plan/sources.js";
import type { BlockWants, Child, Completion, Coverage, PartsRequest } from "../protocol.js";
import type { NextSegment, PackedSegment, Segment } from "../types.js";
import { type BlockHost, SegmentBlock } from "./block.js";
import type { SyncChannel } from "./channel.js";
import type { ChildList, ListedChild } from "./child-list.js";
import type { ItemCounts } from "./item-counts.js";
import type { MissingParts } from "./missing-parts.js";
import type { PrefetchPolicy } from "./prefetch-policy.js";

export interface ReaderParts {
  sources: SourceIndex;
  channel: SyncChannel;
  prefetch: PrefetchPolicy;
  children: ChildList;
  missing: MissingParts;
  counts: ItemCounts;
}

/** After this many requests for children in one segment, guessing has failed and a wildcard is used. */
const REQUESTS_BEFORE_WIDENING = 4;
/**
 * The most items that a segment holds. Each request for children is bounded too, but there may be one for each child.
 */
const MAX_COMING_ITEMS = 50_000;

export class ReadSegment implements Segment, BlockHost {
  readonly final: boolean;
  readonly #reader: ReaderParts;
  #bounds: Pick<PackedSegment, "from" | "to" | "last">;
  /** The blocks not yet taken, the next one last, so that those which have been taken can be collected. */
  readonly #coming: SegmentBlock[] = [];
  #current: SegmentBlock | undefined;
  #coverage: Coverage;
  /** The reader's children before this index need nothing more. */
  #childrenChecked: number;
  #isGuessed: (child: Child) => boolean;
  #requests = 0;
  #completing: Promise<void> | undefined;
  #fetching: Promise<void> | undefined;
  readonly #packed: PackedSegment;
  readonly #nextOf: NextSegment;
  /** The following segment, opened early so that guesses can reach into it. */
  #next: ReadSegment | undefined;

  constructor(reader: ReaderParts, packed: PackedSegment, after: number, nextOf: NextSegment) {
    const { from, to, final, last, payload } = packed;
    this.#reader = reader;
    this.#packed = packed;
    this.#nextOf = nextOf;
    this.#bounds = { from: Math.max(from, after + 1), to, last };
    this.final = final;
    const contents = readPayload<Coverage>(payload);
    this.#coverage = contents.meta;
    this.#isGuessed = coveredByAny(contents.meta.guessed);
    this.#childrenChecked = reader.children.coveredBy(contents.meta.version);
    this.#absorb(contents);
  }

  get to(): number {
    return this.#bounds.to;
  }

  peek(): SegmentBlock | undefined {
    return this.#coming.at(-1);
  }

  take(): SegmentBlock | undefined {
    const block = this.#coming.pop();
    if (!block) return undefined;
    this.#reader.counts.note(block);
    this.#current?.release();
    this.#current = block;
    this.#reader.prefetch.noteBlock(block);
    return block;
  }

  *comingAbove(height: number): Iterable<SegmentBlock> {
    for (let i = this.#coming.length - 1; i >= 0; i--) if (this.#coming[i].height > height) yield this.#coming[i];
    if (this.to < this.#packed.to) return;
    const packed = this.#next ? undefined : this.#nextOf(this.#packed);
    if (packed) this.#next = new ReadSegment(this.#reader, packed, packed.from - 1, this.#nextOf);
    if (this.#next) yield* this.#next.comingAbove(height);
  }

  leadsTo(host: BlockHost): boolean {
    return host === this || (this.#next?.leadsTo(host) ?? false);
  }

  /** The segment that follows, if it is `packed` and has been opened already. It is given out once. */
  takeNext(packed: PackedSegment): ReadSegment | undefined {
    const next = this.#next;
    this.#next = undefined;
    return next && next.#packed === packed ? next : undefined;
  }

  complete(): Promise<void> | undefined {
    if (this.#completing) return this.#completing.then(() => this.complete());
    const { list } = this.#reader.children;
    if (this.#childrenChecked === list.length) return undefined;
    const missing = list.slice(this.#childrenChecked).filter((child) => this.#lacks(child));
    if (missing.length === 0) {
      this.#childrenChecked = list.length;
      return undefined;
    }
    this.#completing = this.#fetchChildren(missing).finally(() => {
      this.#completing = undefined;
    });
    // More may have been watched meanwhile.
    return this.#completing.then(() => this.complete());
  }

  noteRead(block: SegmentBlock, kind: string, handlerKey: number): void {
    this.#reader.prefetch.noteRead(block, kind, handlerKey);
  }

  fetchNow(block: SegmentBlock, name: PartName, handlerKey: number): void {
    const request = this.#requestFor(block, name, handlerKey);
    this.#reader.channel.askNow(request, (answer: Uint8Array) => this.#absorbMissed(answer, block, name));
  }

  async fetch(block: SegmentBlock, name: PartName, handlerKey: number): Promise<void> {
    // A request that is under way may bring this part too.
    while (this.#fetching) await this.#fetching.catch(() => {});
    if (block.has(name)) return;
    const request = this.#requestFor(block, name, handlerKey);
    this.#fetching = this.#reader.channel
      .ask(request, (answer: Uint8Array) => this.#absorbMissed(answer, block, name))
      .finally(() => {
        this.#fetching = undefined;
      });
    await this.#fetching;
  }

  #lacks(child: ListedChild): boolean {
    if (child.from > this.#bounds.to || this.#bounds.from > this.#bounds.to) return false;
    return child.earliest || !(this.#coverage.wildcard.includes(child.template) || this.#isGuessed(child));
  }

  #fetchChildren(missing: readonly ListedChild[]): Promise<void> {
    const { sources, children, channel } = this.#reader;
    const current = this.#current;
    const newest = missing[missing.length - 1];
    const factoryEvent = current?.height === newest.from ? findFactoryEvent(newest, current, sources) : undefined;
    const announced =
      current && factoryEvent ? announcedIn(sources.model, [current, ...this.#coming.toReversed()], factoryEvent) : [];
    const guesses = announced.filter((guess) => !this.#isGuessed(guess));
    const requests = ++this.#requests;
    const widen = requests > REQUESTS_BEFORE_WIDENING ? { template: newest.template, requests } : undefined;
    const from = current?.height ?? this.#bounds.from;
    const count = children.list.length;
    children.send();
    const request = {
      ...this.#bounds,
      from,
      final: this.final,
      coverage: this.#coverage,
      factoryEvent,
      guesses,
      widen,
    };
    return channel.ask({ kind: "complete", ...request }, (answer: Uint8Array) => {
      const contents = readPayload<Completion>(answer);
      this.#absorb(contents);
      this.#endBy(contents.meta.to);
      this.#shedItems();
      this.#coverage = contents.meta;
      this.#isGuessed = coveredByAny(contents.meta.guessed);
      this.#childrenChecked = count;
    });
  }

  #endBy(height: number): void {
    if (height >= this.to) return;
    this.#bounds = { from: this.#bounds.from, to: height };
    this.#coming.splice(0, this.#coming.findLastIndex((block) => block.height > height) + 1);
  }

  #shedItems(): void {
    let items = 0;
    const firstSpare = this.#coming.findLast((block) => {
      const isSpare = items >= MAX_COMING_ITEMS;
      items += block.itemCount;
      return isSpare;
    });
    if (firstSpare) this.#endBy(firstSpare.height - 1);
  }

  #requestFor(block: SegmentBlock, name: PartName, handlerKey: number): PartsRequest {
    const { sources, prefetch } = this.#reader;
    const wantsOf = (each: SegmentBlock): BlockWants => {
      const wants = sources.partsRead(handlerKey, name.kind, each).filter((want) => !each.has(want));
      return { height: each.height, hash: each.hash, wants };
    };
    const own = wantsOf(block);
    if (!own.wants.some((want) => partKey(want) === partKey(name))) own.wants.push(name);

    const blocks = [own];
    const ahead = prefetch.noteMiss(handlerKey, name.kind);
    for (const later of this.comingAbove(block.height)) {
      if (blocks.length > ahead || later.host !== this) break;
      const wanted = wantsOf(later);
      if (wanted.wants.length > 0) blocks.push(wanted);
    }
    return { kind: "parts", final: this.final, blocks };
  }

  #absorbMissed(answer: Uint8Array, block: SegmentBlock, name: PartName): void {
    this.#absorb(readPayload(answer), block);
    if (block.has(name)) return;
    throw this.#reader.missing.errorFor(block, name, this.final);
  }

  /** `earlier` is a block that has been taken and that a handler still reads. */
  #absorb({ blocks, parts }: Payload<unknown>, earlier?: SegmentBlock): void {
    const byHeight = new Map<number, SegmentBlock>();
    for (const block of [...this.#coming, this.#current, earlier]) if (block) byHeight.set(block.height, block);
    const passed = this.#current?.height ?? this.#bounds.from - 1;
    for (const packed of blocks.toReversed()) {
      const known = byHeight.get(packed.height);
      known?.absorb(packed);
      if (known || packed.height <= passed || packed.height > this.to) continue;
      const block = new SegmentBlock(this.#reader.sources.model, packed, this);
      byHeight.set(block.height, block);
      this.#coming.push(block);
    }
    this.#coming.sort((a, b) => b.height - a.height);
    for (const part of parts) byHeight.get(part.height)?.addPart(part);
  }
}
