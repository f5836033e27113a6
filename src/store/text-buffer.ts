/** Long enough to make encoding cheap, and short enough that the pieces die young. */
const CHUNK_CHARACTERS = 16_384;

/** Collects many short texts as UTF-8. */
export class TextBuffer {
  readonly #chunks: Buffer[] = [];
  #text = "";
  #bytes = 0;

  get size(): number {
    return this.#bytes + this.#text.length;
  }

  add(text: string): void {
    this.#text += text;
    if (this.#text.length > CHUNK_CHARACTERS) this.#encode();
  }

  /** The result owns its memory, so it can be handed to another thread. */
  toBytes(): Buffer {
    this.#encode();
    const all = Buffer.allocUnsafeSlow(this.#bytes);
    let offset = 0;
    for (const chunk of this.#chunks) offset += chunk.copy(all, offset);
    return all;
  }

  #encode(): void {
    const chunk = Buffer.from(this.#text);
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    this.#text = "";
  }
}
