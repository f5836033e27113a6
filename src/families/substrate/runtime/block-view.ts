// A block's handler arguments. What the selected items do not hold is fetched and decoded only when it is read.

import type { Block, EventRecord, Extrinsic, Header, SignedBlock } from "@polkadot/types/interfaces";
import type { Codec } from "@polkadot/types/types";
import type { BlockAccess, HeldPart, PartName } from "../../../chain/blocks.js";
import { undecodable } from "../errors.js";
import { type Item, isExtrinsicPhase } from "../items.js";
import { BODY_PART, EVENTS_PART, EXTRINSIC_KIND, fromHex, HEADER_PART } from "../protocol.js";
import { codeAt, eventStart, phaseAt } from "../scale/scanners.js";
import type { Decoder } from "./decoder.js";
import { fillLazily, once, standIn } from "./lazy.js";

export interface ViewContext {
  /** Of the handler that is running, for which sync learns what to fetch ahead. */
  handlerKey: number;
  /** Stops the block, even if the handler catches the error. */
  fail(error: Error): Error;
}

interface BodyJson {
  block: { header: unknown; extrinsics: string[] };
}

export class BlockView {
  readonly value: SignedBlock;
  readonly #access: BlockAccess<Item>;
  readonly #decoder: Decoder;
  readonly #context: ViewContext;
  readonly #events = new Map<number, EventRecord>();
  readonly #calls = new Map<number, object>();
  readonly #extrinsics = new Map<number, Extrinsic>();
  #records: Buffer[] | undefined;
  readonly #successes = once(() => {
    const { successCode } = this.#decoder.events();
    const records = this.#allRecords().filter((record) => codeAt(record, eventStart(record, 0)) === successCode);
    return new Set(records.map((record) => phaseAt(record, 0)));
  });

  constructor(access: BlockAccess<Item>, decoder: Decoder, context: ViewContext) {
    this.#access = access;
    this.#decoder = decoder;
    this.#context = context;
    this.value = this.#signedBlock();
  }

  argumentFor(item: Item): object {
    if (item.kind === "event") return this.#event(item.index, item.bytes, item.success);
    return this.#call(item.index, item.success, item.bytes);
  }

  #part(name: PartName): HeldPart {
    return this.#access.partNow(name, this.#context.handlerKey);
  }

  #create<Value extends Codec>(type: string, value: unknown): Value {
    return new (this.#decoder.classOf(type))(this.#decoder.registry, value) as Value;
  }

  #decoding<Value>(what: string, decode: () => Value): Value {
    try {
      return decode();
    } catch (error) {
      throw this.#context.fail(undecodable(`${what} of block ${this.#access.height}`, this.#decoder.id, error));
    }
  }

  #signedBlock(): SignedBlock {
    const decoder = this.#decoder;
    const time = once(() => this.#access.timeMs(this.#context.handlerKey));
    const events = once(() => this.#eventsAt([...this.#allRecords().keys()]));
    const block = this.#block();
    const known = {
      block,
      specVersion: decoder.description.version.specVersion,
      get timestamp() {
        return time() === 0 ? undefined : new Date(time());
      },
      get events() {
        return events();
      },
    };
    return standIn(decoder.classOf("SignedBlock"), known, () => {
      const json = this.#part(BODY_PART).json<BodyJson>();
      return this.#create("SignedBlock", { ...json, block: { ...json.block, extrinsics: [...block.extrinsics] } });
    });
  }

  #block(): Block {
    const body = (): BodyJson["block"] => this.#part(BODY_PART).json<BodyJson>().block;
    const extrinsics = once(() => {
      const all = body().extrinsics;
      const list = this.#create<Block["extrinsics"]>("Vec<Extrinsic>", []);
      return fillLazily(list, all.length, (index) => this.#extrinsic(index, fromHex(all[index])));
    });
    const known = {
      header: this.#header(),
      get extrinsics() {
        return extrinsics();
      },
    };
    return standIn(this.#decoder.classOf("Block"), known, () =>
      this.#create("Block", { ...body(), extrinsics: [...extrinsics()] }),
    );
  }

  #header(): Header {
    const number = once(() => this.#create("Compact<BlockNumber>", this.#access.height));
    const hash = once(() => this.#create("CodecHash", this.#access.hash));
    const known = {
      get number() {
        return number();
      },
      get hash() {
        return hash();
      },
    };
    return standIn(this.#decoder.classOf("Header"), known, () => {
      const json = this.#access.held(BODY_PART)?.json<BodyJson>().block.header ?? this.#part(HEADER_PART).json();
      return this.#decoding("The header", () => this.#create("Header", json));
    });
  }

  #event(idx: number, bytes: Buffer, success?: boolean): EventRecord {
    const known = this.#events.get(idx);
    if (known) return known;
    const phase = phaseAt(bytes, 0);
    const extrinsic = isExtrinsicPhase(phase) ? this.#call(phase, success ?? this.#successes().has(phase)) : undefined;
    const record = this.#decoding(`Event ${idx}`, () => this.#decoder.record(bytes));
    this.#events.set(idx, record);
    return Object.assign(record, { idx, block: this.value, extrinsic });
  }

  #call(idx: number, success: boolean, bytes?: Buffer): object {
    const known = this.#calls.get(idx);
    if (known) return known;
    const extrinsic = (): Extrinsic => this.#extrinsic(idx, bytes);
    const events = once(() =>
      this.#eventsAt(this.#allRecords().flatMap((record, at) => (phaseAt(record, 0) === idx ? at : []))),
    );
    const call = {
      idx,
      get extrinsic() {
        return extrinsic();
      },
      block: this.value,
      get events() {
        return events();
      },
      success,
    };
    this.#calls.set(idx, call);
    return call;
  }

  #extrinsic(index: number, given: Buffer | undefined): Extrinsic {
    const known = this.#extrinsics.get(index);
    if (known) return known;
    const inBody = given ?? fromHex(this.#access.held(BODY_PART)?.json<BodyJson>().block.extrinsics[index]);
    const bytes = inBody ?? this.#part({ kind: EXTRINSIC_KIND, id: String(index) }).bytes;
    const extrinsic = this.#decoding(`Extrinsic ${index}`, () => this.#decoder.extrinsic(bytes));
    this.#extrinsics.set(index, extrinsic);
    return extrinsic;
  }

  #allRecords(): Buffer[] {
    // The part is read even if it is decoded already, so that sync learns which handlers need it.
    const { bytes } = this.#part(EVENTS_PART);
    if (this.#records) return this.#records;
    const bounds = this.#decoding("The events", () => this.#decoder.events().bounds(bytes));
    this.#records = bounds.slice(1).map((end, index) => bytes.subarray(bounds[index], end));
    return this.#records;
  }

  #eventsAt(indexes: number[]): EventRecord[] {
    const records = this.#allRecords();
    return fillLazily<EventRecord[]>([], indexes.length, (at) => this.#event(indexes[at], records[indexes[at]]));
  }
}
