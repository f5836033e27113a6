import { LRUCache } from "lru-cache";
import type { PackedBlock } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import type { FilterRange } from "../cache/write-buffer.js";
import { itemTestOf } from "../payload/blocks.js";

type Asked = Pick<FilterRange, "filter" | "from" | "to">;

/** What was asked about heights that are not final, and which items were delivered. It takes eight bytes an item. */
export class Readings {
  readonly #model: DataModel;
  #asked: Asked[] = [];
  readonly #delivered = new Map<number, { hash: string; positions: number[] }>();
  /** Segments at the head repeat their filters, which can name hundreds of keys. */
  readonly #filters = new LRUCache<string, Pick<Asked, "filter">>({ max: 16 });

  constructor(model: DataModel) {
    this.#model = model;
  }

  add(asked: Asked[], blocks: PackedBlock[]): void {
    for (const { filter, from, to } of asked) {
      const key = JSON.stringify(filter);
      const shared = this.#filters.get(key) ?? { filter };
      this.#filters.set(key, shared);
      this.#asked.push({ ...shared, from, to });
    }
    for (const block of blocks) {
      const before = this.#delivered.get(block.height);
      const positions = block.count > 0 ? this.#model.unpack(block).map((item) => this.#positionOf(item)) : [];
      const earlier = before?.hash === block.hash ? before.positions : [];
      this.#delivered.set(block.height, { hash: block.hash, positions: earlier.concat(positions) });
    }
  }

  /** The lowest height that has been asked about. */
  get from(): number {
    return this.#asked.reduce((lowest, { from }) => Math.min(lowest, from), Number.POSITIVE_INFINITY);
  }

  /** Forgets the heights outside `from..to`, and gives the hashes of their blocks. */
  keep(from: number, to: number): string[] {
    this.#asked = this.#asked.flatMap((asked) => {
      if (asked.from >= from && asked.to <= to) return asked;
      const within = { ...asked, from: Math.max(from, asked.from), to: Math.min(to, asked.to) };
      return within.from <= within.to ? within : [];
    });
    const outside = [...this.#delivered].filter(([height]) => height < from || height > to);
    for (const [height] of outside) this.#delivered.delete(height);
    return outside.map(([, { hash }]) => hash);
  }

  /** The first block of a later reading with an item that was asked for and not delivered. */
  firstMissed(blocks: PackedBlock[]): number | undefined {
    return blocks.find((block) => {
      const delivered = this.#delivered.get(block.height);
      // Its hash has been checked since, so the later reading is of an orphan.
      if (delivered && delivered.hash !== block.hash) return false;
      const positions = new Set(delivered?.positions);
      const others = this.#model.unpack(block).filter((item) => !positions.has(this.#positionOf(item)));
      if (others.length === 0) return false;
      const asked = this.#asked.filter(({ from, to }) => from <= block.height && block.height <= to);
      return asked.some(({ filter }) => others.some(itemTestOf(this.#model, [filter])));
    })?.height;
  }

  /** Whether a later reading of `from..to` has every block that was delivered with items. */
  agreeWith(blocks: PackedBlock[], from: number, to: number): boolean {
    const hashes = new Set(blocks.map(({ hash }) => hash));
    return [...this.#delivered].every(
      ([height, { hash, positions }]) => height < from || height > to || positions.length === 0 || hashes.has(hash),
    );
  }

  #positionOf(item: unknown): number {
    return this.#model.items?.positionOf(item) ?? 0;
  }
}
