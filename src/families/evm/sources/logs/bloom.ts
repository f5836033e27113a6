import { LRUCache } from "lru-cache";
import { keccak } from "../../../../common/keccak.js";
import type { LogQuery } from "./types.js";

const bitsByValue = new LRUCache<string, number[]>({ max: 4096 });

/** The three of a bloom's 2,048 bits that an address or a topic sets. */
function bitsOf(value: string): number[] {
  let bits = bitsByValue.get(value);
  if (!bits) {
    const digest = Buffer.from(keccak(Buffer.from(value.slice(2), "hex")));
    bits = [0, 2, 4].map((at) => digest.readUInt16BE(at) % 2048);
    bitsByValue.set(value, bits);
  }
  return bits;
}

/** A header's `logsBloom`. Some chains leave it out, or set none or all of its bits whatever the block holds. */
export class Bloom {
  readonly #bytes: Buffer;

  constructor(hex: unknown) {
    this.#bytes = Buffer.from(typeof hex === "string" ? hex.slice(2) : "", "hex");
  }

  get isEmpty(): boolean {
    return this.#bytes.every((byte) => byte === 0);
  }

  /** It admits every query, or is no bloom at all. */
  get provesNothing(): boolean {
    return this.#bytes.length !== 256 || this.#bytes.every((byte) => byte === 255);
  }

  admits({ addresses, topics }: LogQuery): boolean {
    const has = (value: string): boolean =>
      bitsOf(value).every((bit) => this.#bytes[255 - (bit >> 3)] & (1 << (bit & 7)));
    return !this.isEmpty && [addresses, ...topics].every((values) => !values?.length || values.some(has));
  }
}
