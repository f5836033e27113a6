import { inspect } from "node:util";
import type { ChainTrace, TraceType } from "../../sync/types.js";
import type { RawParameters } from "../abi/decoder.js";
import { jsonWithout, toAddress } from "./formats.js";
import type { ParentBlock } from "./types.js";

const toJSON = jsonWithout("block");

/** An `EthereumTrace`. */
export class Trace {
  readonly type: TraceType;
  readonly from: unknown;
  readonly to: unknown;
  readonly value: bigint;
  readonly input: string;
  readonly output: string;
  readonly success: boolean;
  readonly traceAddress: number[];
  readonly traceIndex: number;
  readonly transactionHash: string;
  readonly transactionIndex: number;
  readonly blockNumber: number;
  readonly blockHash: string;
  readonly block: object;
  readonly #view: ParentBlock;
  readonly #source: ChainTrace;
  readonly #decoded: RawParameters | undefined;
  #args: unknown;
  #params: unknown;

  constructor(view: ParentBlock, source: ChainTrace, decoded: RawParameters | undefined) {
    this.#view = view;
    this.#source = source;
    this.#decoded = decoded;
    this.type = source.type;
    this.from = toAddress(source.from);
    this.to = source.to && view.checksummed(source.to);
    this.value = BigInt(source.value);
    this.input = source.input;
    this.output = source.output;
    this.success = source.success;
    this.traceAddress = source.traceAddress.slice();
    this.traceIndex = source.traceIndex;
    this.transactionHash = source.transactionHash;
    this.transactionIndex = source.transactionIndex;
    this.blockNumber = view.block.height;
    this.blockHash = view.block.hash;
    this.block = view.value;
  }

  get args(): unknown {
    this.#args ??= this.#decoded?.decoder.args(this.#decoded.raw);
    return this.#args;
  }

  get params(): unknown {
    this.#params ??= this.#decoded?.decoder.params(this.#decoded.raw);
    return this.#params;
  }

  get transaction(): object | undefined {
    return this.#view.transactionOf(this.#source);
  }

  toJSON(): string {
    return toJSON.call(this);
  }

  /** Printing a frame must not fetch its whole block. */
  [inspect.custom](): object {
    return { ...this, block: { number: this.blockNumber, hash: this.blockHash } };
  }
}
