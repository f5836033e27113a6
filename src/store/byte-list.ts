import { copyText } from "../database/columns.js";

/** A shorter text is copied faster by a loop than by a call of native code. */
const MIN_NATIVE_CHARACTERS = 100;
const MIN_KEPT_BYTES = 16_384;
const [SPACE, MINUS, ZERO, BACKSLASH, DELETE] = [0x20, 0x2d, 0x30, 0x5c, 0x7f];

/**
 * Collects texts as UTF-8, and runs of bytes. Its memory is kept from one batch to the next, and shared with the thread
 * that commits: a copy for each batch would lie there long after it was needed.
 */
export class ByteList {
  size = 0;
  #bytes: Buffer = Buffer.alloc(0);
  #view = new DataView(this.#bytes.buffer);
  #capacity = 0;

  addText(text: string): void {
    this.#reserve(3 * text.length);
    this.size += this.#bytes.write(text, this.size);
  }

  /** For a short text of which every character is known to be ASCII. */
  addAscii(text: string): void {
    const { length } = text;
    this.#reserve(length);
    const [view, start] = [this.#view, this.size];
    for (let i = 0; i < length; i++) view.setUint8(start + i, text.charCodeAt(i));
    this.size += length;
  }

  /** Adds the text as COPY's format escapes it. */
  addEscaped(text: string): void {
    const { length } = text;
    this.#reserve(length);
    const [view, start] = [this.#view, this.size];
    let i = 0;
    for (; i < length && length < MIN_NATIVE_CHARACTERS; i++) {
      const code = text.charCodeAt(i);
      if (code < SPACE || code >= DELETE || code === BACKSLASH) break;
      view.setUint8(start + i, code);
    }
    if (i === length) this.size += length;
    else this.addText(copyText(text));
  }

  /** Adds a 32-bit integer in decimal. */
  addInt(value: number): void {
    if (value < 0) this.addByte(MINUS);
    let rest = Math.abs(value);
    let digits = 1;
    for (let limit = 10; limit <= rest; limit *= 10) digits++;
    this.#reserve(digits);
    for (let at = this.size + digits - 1; at >= this.size; at--) {
      const next = (rest / 10) >>> 0;
      this.#view.setUint8(at, ZERO + rest - 10 * next);
      rest = next;
    }
    this.size += digits;
  }

  addByte(byte: number): void {
    this.#reserve(1);
    this.#view.setUint8(this.size++, byte);
  }

  /** It reads whole words of four bytes, so up to three past the end. */
  addWords(source: DataView, start: number, length: number): void {
    this.#reserve(length + 3);
    const [view, used] = [this.#view, this.size];
    for (let at = 0; at < length; at += 4) view.setInt32(used + at, source.getInt32(start + at, true), true);
    this.size += length;
  }

  /** Valid until `clear`. */
  contents(): Buffer {
    return this.#bytes.subarray(0, this.size);
  }

  clear(): void {
    if (this.#capacity > 8 * (this.size + MIN_KEPT_BYTES)) this.#resize(0);
    this.size = 0;
  }

  #reserve(bytes: number): void {
    if (this.size + bytes > this.#capacity) this.#resize(2 * (this.size + bytes));
  }

  #resize(bytes: number): void {
    const memory = Buffer.from(new SharedArrayBuffer(bytes));
    this.#bytes.copy(memory, 0, 0, this.size);
    this.#bytes = memory;
    this.#view = new DataView(memory.buffer);
    this.#capacity = bytes;
  }
}
