import type { BatchReads } from "../database/batch.js";
import { ByteList } from "./byte-list.js";

/** What the running batch has read of one entity. */
export class ReadLog {
  /** The ids that were read, absent rows included. */
  readonly ids = new ByteList();
  /** The batch could have seen any row. */
  all = false;
  readonly #values = new Map<string, Set<string | null>>();

  addId(id: string): void {
    this.ids.addText(`${id}\0`);
  }

  /** Records a lookup by this value. */
  addValue(field: string, value: string | null): void {
    this.#values.set(field, (this.#values.get(field) ?? new Set<string | null>()).add(value));
  }

  soFar(): BatchReads | undefined {
    if (this.ids.size === 0 && this.#values.size === 0 && !this.all) return undefined;
    const values = Object.fromEntries([...this.#values].map(([field, read]) => [field, [...read]]));
    return { ids: new Uint8Array(this.ids.contents()), values, all: this.all || undefined };
  }

  clear(): void {
    this.ids.clear();
    this.#values.clear();
    this.all = false;
  }
}
