import type { BlockRef, PackedBlock, Part, PartName } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import type { FetchedParts, PartSource } from "../../chain/sync.js";
import { orphaned } from "../errors.js";
import { emptyBlock } from "../payload/blocks.js";
import { findPart, makePart, partValue, TIME } from "../payload/payload.js";
import type { BlockWants } from "../protocol.js";
import type { PartStore, StoredParts } from "./part-store.js";

export interface FetchedBlock {
  /** Without items. */
  block: PackedBlock;
  parts: Part[];
}

export interface PartOptions {
  final: boolean;
  signal: AbortSignal;
  urgent?: boolean;
}

/** What one batch of parts may weigh, as `weigh` counts. */
export const MAX_BATCH_BYTES = 4 * 1024 * 1024;
/** What a call costs besides its answer, counted in bytes. */
export const CALL_BYTES = 8 * 1024;

export function runningMean(before: number, sample: number): number {
  return before + (sample - before) / 8;
}

/** Gets the parts of blocks from the family's source, unless they are stored. */
export class PartFetcher {
  readonly #model: DataModel;
  readonly #source: PartSource;
  readonly #store: PartStore;
  readonly #meanBytes: Map<string, number>;

  constructor(model: DataModel, source: PartSource, store: PartStore) {
    this.#model = model;
    this.#source = source;
    this.#store = store;
    this.#meanBytes = new Map(Object.entries(source.usualBytes ?? {}));
  }

  /** Roughly the bytes that fetching these parts of one block takes. */
  weigh(wants: readonly PartName[]): number {
    const costOf = (kind: string): number => CALL_BYTES + (this.#meanBytes.get(kind) ?? 0);
    return this.#source.weigh?.(wants, costOf) ?? wants.reduce((sum, { kind }) => sum + costOf(kind), 0);
  }

  /** `list` is ordered by height. Each result is undefined where the chain has no block. */
  async fetch(list: readonly BlockWants[], options: PartOptions): Promise<Promise<FetchedBlock | undefined>[]> {
    if (list.length === 0) return [];
    const kinds = new Set(list.flatMap(({ wants }) => wants.map((want) => want.kind))).add(TIME.kind);
    for (const kind of kinds) kinds.add(this.#model.widerKinds?.[kind] ?? kind);
    const stored = await this.#store.open(kinds, list[0].height, list[list.length - 1].height, options.final);
    return list.map((wanted) => this.#fetchOne(wanted, stored, options));
  }

  /** The block with its time, which the headers of some chains lack. */
  async withTime(block: BlockRef, options: PartOptions): Promise<Required<BlockRef>> {
    const { height, hash } = block;
    const [fetched] = block.timeMs === undefined ? await this.fetch([{ height, hash, wants: [TIME] }], options) : [];
    const timeMs = block.timeMs ?? (await fetched)?.block.timeMs;
    if (timeMs === undefined) throw orphaned(block);
    return { height, hash, timeMs };
  }

  async #fetchOne(wanted: BlockWants, stored: StoredParts, options: PartOptions): Promise<FetchedBlock | undefined> {
    const { height } = wanted;
    const { final, signal, urgent } = options;
    const timePart = stored(wanted, TIME);
    const [hash, timeMs] = timePart ? partValue<[string, number]>(timePart) : [wanted.hash];
    if (wanted.hash && hash !== wanted.hash) throw orphaned({ height, hash: wanted.hash });

    const found = new Set<Part>();
    const missing: PartName[] = hash ? [] : [TIME];
    for (const name of wanted.wants) {
      const part = findPart(this.#model, name, (each) => stored(wanted, each));
      if (!part && (hash || name.kind !== TIME.kind)) missing.push(name);
      else if (part && part !== timePart) found.add(part);
    }
    this.#store.count(missing.length === 0, final);
    const fresh: FetchedParts | undefined =
      hash && missing.length === 0
        ? { block: { height, hash }, parts: [] }
        : await this.#source.read({ height, hash }, missing, { signal, urgent });
    if (!fresh) return undefined;
    if (hash && fresh.block.hash !== hash) throw orphaned({ height, hash });

    const block = emptyBlock({ ...fresh.block, timeMs: fresh.block.timeMs ?? timeMs });
    const parts = [...found, ...fresh.parts, ...(fresh.uncached ?? [])];
    for (const { kind, bytes } of parts) {
      this.#meanBytes.set(kind, runningMean(this.#meanBytes.get(kind) ?? bytes.length, bytes.length));
    }
    const newTimePart =
      !timePart && block.timeMs !== undefined ? [makePart(height, TIME, [block.hash, block.timeMs])] : [];
    this.#store.keep(block.hash, [...fresh.parts, ...newTimePart], final);
    return { block, parts };
  }
}
