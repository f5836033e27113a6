import type { AbiEvent, AbiFunction, AbiParameter } from "viem";
import { loadViemUtils } from "../libraries.js";
import {
  countHeadWords,
  firstNames,
  HASHED,
  type NamedPosition,
  type Shape,
  shapesOf,
  toResult,
  toViemTuple,
  uniqueNames,
  viemKeys,
} from "./shapes.js";
import { WORD_DIGITS, WORD_END } from "./words.js";

/** The parameters of one event or call, split apart and known to fit, but not yet converted. */
export interface RawParameters {
  decoder: Decoder;
  raw: unknown[];
}

/** Decodes the parameters of one event or function. */
export class Decoder {
  /** The words of the data that hold values or offsets, before any dynamic part. */
  readonly headWords: number;
  readonly #shapes: Shape[];
  readonly #indexed: boolean[];
  readonly #isDynamic: boolean;
  readonly #isEvent: boolean;
  readonly #firstTopic: number;
  readonly #topicCount: number;
  readonly #names: NamedPosition[];
  readonly #keys: string[] | undefined;
  /** Absent when every parameter in the data is one word, which needs no library. */
  readonly #rawTypes: AbiParameter[] | undefined;

  private constructor(item: AbiEvent | AbiFunction, shapes: Shape[]) {
    const isEvent = item.type === "event";
    this.#indexed = item.inputs.map((input) => isEvent && "indexed" in input && input.indexed === true);
    this.#shapes = shapes.map((shape, at) => (this.#indexed[at] && !shape.isWord ? HASHED : shape));
    this.#isEvent = isEvent;
    this.#firstTopic = isEvent && !item.anonymous ? 1 : 0;
    this.#topicCount = this.#firstTopic + this.#indexed.filter(Boolean).length;
    this.#names = isEvent ? firstNames(item.inputs.map(({ name }) => name)) : uniqueNames(item.inputs);
    this.#keys = isEvent ? viemKeys(item.inputs) : undefined;
    const inData = shapes.filter((_, at) => !this.#indexed[at]);
    this.#isDynamic = inData.some(({ dynamic }) => dynamic);
    this.headWords = countHeadWords(inData);
    this.#rawTypes = inData.every((shape) => shape.isWord) ? undefined : inData.map((shape) => shape.rawType);
  }

  static of(item: AbiEvent | AbiFunction): Decoder | undefined {
    const shapes = shapesOf(item.inputs);
    return shapes && new Decoder(item, shapes);
  }

  /** Undefined if the topics or the data do not fit. A call has no topics, and its data follows the selector. */
  decode(topics: readonly string[], data: string): RawParameters | undefined {
    const headEnd = 2 + this.headWords * WORD_DIGITS;
    if (topics.length !== this.#topicCount || data.length < headEnd) return undefined;
    const values = this.#rawTypes && splitWithViem(this.#rawTypes, data);
    if (this.#rawTypes && !values) return undefined;
    // A slice keeps its whole parent alive, so slices are not taken of data with a surplus, which may be large.
    const head = values || data.length === headEnd ? data : copyOf(data.slice(0, headEnd));

    const raw: unknown[] = new Array(this.#shapes.length);
    let topic = this.#firstTopic;
    let word = 0;
    for (let at = 0; at < raw.length; at++) {
      if (this.#indexed[at]) {
        if (topics[topic].length !== WORD_END) return undefined;
        raw[at] = topics[topic++];
      } else {
        raw[at] = values ? values[word] : head.slice(word * WORD_DIGITS, word * WORD_DIGITS + WORD_END);
        word++;
      }
    }
    return { decoder: this, raw };
  }

  /** False for data with a surplus, where the parameters have a fixed size. */
  fitsExactly(data: string): boolean {
    return this.#isDynamic || data.length === 2 + this.headWords * WORD_DIGITS;
  }

  args(raw: unknown[]): readonly unknown[] {
    return toResult(this.#shapes, this.#names, raw);
  }

  params(raw: unknown[]): unknown {
    if (raw.length === 0) return undefined;
    const params = toViemTuple(this.#shapes, this.#keys, raw);
    if (this.#keys || !this.#isEvent) return params;
    // viem gives an array where a parameter has no name. The others can be read by name too.
    for (const [at, name] of this.#names) Object.defineProperty(params, name, { value: (params as unknown[])[at] });
    return params;
  }
}

/** viem refuses offsets and lengths that leave the data, and values that overlap so as to blow it up. */
function splitWithViem(types: AbiParameter[], data: string): readonly unknown[] | undefined {
  const { decodeAbiParameters } = loadViemUtils();
  try {
    return decodeAbiParameters(types, Buffer.from(data.slice(2), "hex"));
  } catch {
    return undefined;
  }
}

function copyOf(text: string): string {
  return Buffer.from(text, "latin1").toString("latin1");
}
