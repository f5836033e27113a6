import type { BlockAccess, HeldPart, PackedBlock, Part, PartName } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import { orphaned } from "../errors.js";
import { findPart, ParsedPart, partKey, TIME } from "../payload/payload.js";

/** The segment that a block belongs to. */
export interface BlockHost {
  readonly final: boolean;
  comingAbove(height: number): Iterable<SegmentBlock>;
  /** Whether `comingAbove` has given, or would give, that segment's blocks. */
  leadsTo(host: BlockHost): boolean;
  noteRead(block: SegmentBlock, kind: string, handlerKey: number): void;
  /** Both leave the part in the block, or throw. */
  fetchNow(block: SegmentBlock, name: PartName, handlerKey: number): void;
  fetch(block: SegmentBlock, name: PartName, handlerKey: number): Promise<void>;
}

/** Decodes each thing when it is first read. */
export class SegmentBlock implements BlockAccess {
  readonly height: number;
  readonly hash: string;
  readonly host: BlockHost;
  packed: PackedBlock;
  knownTimeMs: number | undefined;
  readonly #model: DataModel;
  #merged: unknown[] | undefined;
  #items: unknown[] | undefined;
  #parts: Map<string, ParsedPart> | undefined;

  constructor(model: DataModel, packed: PackedBlock, host: BlockHost) {
    this.height = packed.height;
    this.hash = packed.hash;
    this.host = host;
    this.packed = packed;
    this.knownTimeMs = packed.timeMs;
    this.#model = model;
  }

  get items(): readonly unknown[] {
    this.#items ??= this.#merged ?? (this.packed.count > 0 ? this.#model.unpack(this.packed) : []);
    return this.#items;
  }

  /** Without decoding them. */
  get itemCount(): number {
    return this.#merged?.length ?? this.packed.count;
  }

  held(name: PartName): HeldPart | undefined {
    const parts = this.#parts;
    return parts && findPart(this.#model, name, (each) => parts.get(partKey(each)));
  }

  timeMs(handlerKey: number): number {
    if (this.knownTimeMs === undefined) this.host.fetchNow(this, TIME, handlerKey);
    this.host.noteRead(this, TIME.kind, handlerKey);
    return this.knownTimeMs as number;
  }

  partNow(name: PartName, handlerKey: number): HeldPart {
    const held = this.held(name);
    if (!held) this.host.fetchNow(this, name, handlerKey);
    return this.#read(held, name, handlerKey);
  }

  async part(name: PartName, handlerKey: number): Promise<HeldPart> {
    const held = this.held(name);
    if (!held) await this.host.fetch(this, name, handlerKey);
    return this.#read(held, name, handlerKey);
  }

  has(name: PartName): boolean {
    return (name.kind === TIME.kind ? this.knownTimeMs : this.held(name)) !== undefined;
  }

  /** Takes the time and the items of another copy of this block. */
  absorb(other: PackedBlock): void {
    if (other.hash !== this.hash) throw orphaned(this);
    this.knownTimeMs ??= other.timeMs;
    if (other.count === 0) return;
    const { items } = this.#model;
    if (items) this.#items = this.#merged = items.merge(this.items, this.#model.unpack(other));
    else if (this.packed.count === 0) [this.packed, this.#items] = [other, undefined];
  }

  /**
   * Forgets what has been decoded. The block is in V8's old generation by now, so even as garbage it would keep the
   * decoded values alive until they were promoted too, and costly to collect.
   */
  release(): void {
    this.#items = undefined;
    for (const part of this.#parts?.values() ?? []) part.release();
  }

  addPart(part: Part): void {
    const key = partKey(part);
    this.#parts ??= new Map();
    if (!this.#parts.has(key)) this.#parts.set(key, new ParsedPart(part));
  }

  #read(heldBefore: HeldPart | undefined, name: PartName, handlerKey: number): HeldPart {
    this.host.noteRead(this, name.kind, handlerKey);
    const held = heldBefore ?? this.held(name);
    if (!held) throw orphaned(this);
    return held;
  }
}
