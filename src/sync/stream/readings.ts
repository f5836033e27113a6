import { LRUCache } from "lru-cache";
import type { LogRange } from "../cache/write-buffer.js";
import type { LogQuery } from "../logs/types.js";
import { type LogBlock, unpackLogs } from "../payload/log-codec.js";
import { selectorOf } from "../plan/queries.js";
import type { ChainLog } from "../types.js";

type Asked = Pick<LogRange, "query" | "from" | "to">;

function placeOf({ transactionIndex, logIndex }: ChainLog): number {
  return transactionIndex * 2 ** 24 + logIndex;
}

/** What was asked about heights that are not final, and which logs were delivered. It takes eight bytes a log. */
export class Readings {
  #asked: Asked[] = [];
  readonly #delivered = new Map<number, { hash: string; places: number[] }>();
  /** Segments at the head repeat their queries, which can name hundreds of contracts. */
  readonly #queries = new LRUCache<string, LogQuery>({ max: 16 });

  add(asked: Asked[], blocks: LogBlock[]): void {
    for (const { query, from, to } of asked) {
      const key = JSON.stringify(query);
      const shared = this.#queries.get(key) ?? query;
      this.#queries.set(key, shared);
      this.#asked.push({ query: shared, from, to });
    }
    for (const block of blocks) {
      const before = this.#delivered.get(block.height);
      const places = unpackLogs(block).map(placeOf);
      const earlier = before?.hash === block.hash ? before.places : [];
      this.#delivered.set(block.height, { hash: block.hash, places: earlier.concat(places) });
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

  /** The first block of a later reading with a log that was asked for and not delivered. */
  firstMissed(blocks: LogBlock[]): number | undefined {
    return blocks.find((block) => {
      const delivered = this.#delivered.get(block.height);
      // Its hash has been checked since, so the later reading is of an orphan.
      if (delivered && delivered.hash !== block.hash) return false;
      const places = new Set(delivered?.places);
      const others = unpackLogs(block).filter((log) => !places.has(placeOf(log)));
      if (others.length === 0) return false;
      const asked = this.#asked.filter(({ from, to }) => from <= block.height && block.height <= to);
      return asked.some(({ query }) => others.some(selectorOf(query)));
    })?.height;
  }

  /** Whether a later reading of `from..to` has every block that was delivered with logs. */
  agreeWith(blocks: LogBlock[], from: number, to: number): boolean {
    const hashes = new Set(blocks.map(({ hash }) => hash));
    return [...this.#delivered].every(
      ([height, { hash, places }]) => height < from || height > to || places.length === 0 || hashes.has(hash),
    );
  }
}
