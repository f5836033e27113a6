/** Long enough to make encoding cheap, and short enough that the pieces die young. */
const CHUNK_CHARACTERS = 16_384;

/**
 * Collects many short texts, or runs of bytes, in no set order between the two. Its memory is kept from one batch to the
 * next, and shared with the thread that commits: a copy for each batch would lie there long after it was needed.
 */
export class ByteList {
  #bytes: Buffer = Buffer.alloc(0);
  #view = new DataView(this.#bytes.buffer);
  #used = 0;
  #text = "";

  get size(): number {
    return this.#used + this.#text.length;
  }

  addText(text: string): void {
    this.#text += text;
    if (this.#text.length > CHUNK_CHARACTERS) this.#encodeText();
  }

  /** It reads whole words of four bytes, so up to three past the end. */
  addWords(source: DataView, start: number, length: number): void {
    this.#reserve(length + 3);
    const [view, used] = [this.#view, this.#used];
    for (let at = 0; at < length; at += 4) view.setInt32(used + at, source.getInt32(start + at, true), true);
    this.#used += length;
  }

  /** Valid until `clear`. */
  contents(): Buffer {
    this.#encodeText();
    return this.#bytes.subarray(0, this.#used);
  }

  clear(): void {
    if (this.#bytes.length > 8 * (this.#used + CHUNK_CHARACTERS)) this.#resize(0);
    this.#used = 0;
    this.#text = "";
  }

  #encodeText(): void {
    this.#reserve(3 * this.#text.length);
    this.#used += this.#bytes.write(this.#text, this.#used);
    this.#text = "";
  }

  #reserve(bytes: number): void {
    if (this.#used + bytes > this.#bytes.length) this.#resize(2 * (this.#used + bytes));
  }

  #resize(bytes: number): void {
    const memory = Buffer.from(new SharedArrayBuffer(bytes));
    this.#bytes.copy(memory, 0, 0, this.#used);
    this.#bytes = memory;
    this.#view = new DataView(memory.buffer);
  }
}
