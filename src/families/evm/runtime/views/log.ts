import { inspect, isDeepStrictEqual } from "node:util";
import type { ChainLog } from "../../sync/types.js";
import type { RawParameters } from "../abi/decoder.js";
import { jsonWithout } from "./formats.js";
import type { ParentBlock } from "./types.js";

const toJSON = jsonWithout("block");

/** An `EthereumLog`. Its own properties are SubQuery's, in the same order; the getters are what is not listed there. */
export class Log {
  declare blockNumber: number;
  declare blockHash: string;
  declare transactionIndex: number;
  declare removed: boolean;
  declare address: string;
  declare data: string;
  declare topics: string[];
  declare transactionHash: string;
  declare logIndex: number;
  declare block: object;
  declare toJSON: () => string;
  readonly #view: ParentBlock;
  readonly #source: ChainLog;
  #decoded: RawParameters | undefined;
  #args: unknown;
  #params: unknown;

  constructor(view: ParentBlock, source: ChainLog) {
    this.#view = view;
    this.#source = source;
    this.blockNumber = view.block.height;
    this.blockHash = view.block.hash;
    this.transactionIndex = source.transactionIndex;
    this.removed = false;
    this.address = view.checksummed(source.address);
    this.data = source.data;
    this.topics = source.topics.slice();
    this.transactionHash = source.transactionHash;
    this.logIndex = source.logIndex;
    this.block = view.value;
    this.toJSON = toJSON;
    if (source.extra) {
      for (const [name, value] of Object.entries(source.extra)) if (!(name in this)) Reflect.set(this, name, value);
    }
  }

  /** Makes `args` one of the log's own properties, as it is on the logs that SubQuery has decoded. */
  static listArgs(log: Log, decoded: RawParameters | undefined = log.#decode()): void {
    log.#decoded = decoded;
    if (decoded) Reflect.defineProperty(log, "args", LISTED_ARGS);
  }

  /** The index alone does not tell a transaction's logs apart, since some nodes repeat it. */
  static findAmong(siblings: Log[] | undefined, source: ChainLog): Log | undefined {
    // The two may have come from different kinds of node.
    const isSame = (other: ChainLog): boolean => isDeepStrictEqual({ ...other, extra: 0 }, { ...source, extra: 0 });
    return siblings?.find((log) => log.logIndex === source.logIndex && isSame(log.#source));
  }

  get args(): unknown {
    if (this.#args === undefined) {
      const decoded = this.#decode();
      this.#args = decoded?.decoder.args(decoded.raw);
    }
    return this.#args;
  }

  set args(value: unknown) {
    this.#args = value;
  }

  get params(): unknown {
    if (this.#params === undefined) {
      const decoded = this.#decode();
      this.#params = decoded?.decoder.params(decoded.raw);
    }
    return this.#params;
  }

  get transaction(): object | undefined {
    return this.#view.transactionOf(this.#source);
  }

  /** Printing a log must not fetch its whole block. */
  [inspect.custom](): object {
    return { ...this, block: { number: this.blockNumber, hash: this.blockHash } };
  }

  #decode(): RawParameters | undefined {
    this.#decoded ??= this.#view.contract.decodeLog(this.#source.topics, this.#source.data);
    return this.#decoded;
  }
}

const LISTED_ARGS: PropertyDescriptor = { ...Object.getOwnPropertyDescriptor(Log.prototype, "args"), enumerable: true };
