/** Long enough to make encoding cheap, and short enough that the pieces die young. */
const CHUNK_CHARACTERS = 16_384;

/** Collects many short texts, or runs of bytes, in no set order between the two. It keeps its memory from one batch to the next. */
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

  /** The result owns its memory, so it can be handed to another thread. */
  copy(): Buffer {
    this.#encodeText();
    const copy = Buffer.allocUnsafeSlow(this.#used);
    this.#bytes.copy(copy, 0, 0, this.#used);
    return copy;
  }

  clear(): void {
    if (this.#bytes.length > 8 * (this.#used + CHUNK_CHARACTERS)) this.#moveTo(Buffer.alloc(0));
    this.#used = 0;
    this.#text = "";
  }

  #encodeText(): void {
    this.#reserve(3 * this.#text.length);
    this.#used += this.#bytes.write(this.#text, this.#used);
    this.#text = "";
  }

  #reserve(bytes: number): void {
    if (this.#used + bytes > this.#bytes.length) this.#moveTo(Buffer.allocUnsafeSlow(2 * (this.#used + bytes)));
  }

  #moveTo(memory: Buffer): void {
    this.#bytes.copy(memory, 0, 0, this.#used);
    this.#bytes = memory;
    this.#view = new DataView(memory.buffer);
  }
}
