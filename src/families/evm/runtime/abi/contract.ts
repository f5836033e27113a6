import type { Abi, AbiEvent } from "viem";
import { ambiguousAmong, eventsByTopic } from "../../manifest/event-versions.js";
import { SELECTOR_END } from "../../manifest/matching.js";
import { hashSignature, signatureOf } from "../../manifest/signatures.js";
import { Decoder, type RawParameters } from "./decoder.js";

/** The events and functions of one ABI, found by a log's first topic or a call's selector. */
export class Contract {
  /** Events can share a first topic and differ in what is indexed, as ERC-20's and ERC-721's `Transfer` do. */
  readonly #events = new Map<string, Decoder[]>();
  readonly #functions = new Map<string, Decoder>();
  readonly #anonymous: Decoder | undefined;

  /** Logs of no other event are read as `anonymous`, if they have just its shape. */
  constructor(abi: Abi, anonymous?: AbiEvent) {
    this.#anonymous = anonymous && Decoder.of(anonymous);
    for (const [topic, versions] of eventsByTopic(abi)) {
      // A guess between versions whose logs look alike could swap the arguments.
      const ambiguous = ambiguousAmong(versions);
      const decoders = versions.flatMap((event) => (ambiguous.includes(event) ? [] : (Decoder.of(event) ?? [])));
      this.#events.set(topic, decoders);
    }
    for (const item of abi) {
      if (item.type !== "function") continue;
      const decoder = Decoder.of(item);
      const selector = hashSignature(signatureOf(item)).slice(0, SELECTOR_END);
      if (decoder && !this.#functions.has(selector)) this.#functions.set(selector, decoder);
    }
  }

  hasEvent(topics: readonly string[]): boolean {
    return this.#events.has(topics[0]);
  }

  /** How many words of the event's data are at fixed places. */
  headWords(topics: readonly string[]): number | undefined {
    return this.#events.get(topics[0])?.[0]?.headWords;
  }

  hasFunction(input: string): boolean {
    return this.#functions.has(input.slice(0, SELECTOR_END));
  }

  decodeLog(topics: readonly string[], data: string): RawParameters | undefined {
    const decoders = this.#events.get(topics[0]);
    if (!decoders) return this.#anonymous?.fitsExactly(data) ? this.#anonymous.decode(topics, data) : undefined;
    for (const decoder of decoders) {
      const decoded = decoder.decode(topics, data);
      if (decoded) return decoded;
    }
    return undefined;
  }

  /** `input` is lower case. */
  decodeCall(input: string): RawParameters | undefined {
    // The selector's last two digits stand where the decoder expects `0x`.
    return this.#functions.get(input.slice(0, SELECTOR_END))?.decode([], input.slice(SELECTOR_END - 2));
  }
}
