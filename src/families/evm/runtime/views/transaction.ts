import { inputOf } from "../../manifest/matching.js";
import { GROUP_OF_FIELD } from "../../sync/field-groups.js";
import type { RpcTransaction } from "../../sync/types.js";
import type { RawParameters } from "../abi/decoder.js";
import { formatField, formatsOf, jsonWithout, toAddress, toBigInt, toOptionalBigInt } from "./formats.js";
import { LazyRecord } from "./lazy-record.js";
import { Log } from "./log.js";
import { formatReceipt } from "./receipt.js";
import type { ParentBlock } from "./types.js";

const FORMATS = formatsOf(
  [toAddress, "from to"],
  [toBigInt, "gas gasPrice nonce transactionIndex value v"],
  [toOptionalBigInt, "maxFeePerGas maxPriorityFeePerGas maxFeePerBlobGas"],
);
const ADDED_KEYS = ["blockHash", "blockNumber", "blockTimestamp", ...FORMATS.keys(), "receipt", "toJSON", "logs"];

const toJSON = jsonWithout("receipt");

type TransactionParent = ParentBlock & { logsOfTransaction(hash: string): Log[] };

/** A transaction as handlers see it. Its `value` is an `EthereumTransaction`. */
export class TransactionView extends LazyRecord {
  readonly #view: TransactionParent;
  readonly #hash: string;
  readonly #index: number;
  #source: RpcTransaction | undefined;
  #decoded: RawParameters | undefined;
  #listsArgs = false;

  /** With no `source`, the transaction is fetched when a field needs it. */
  constructor(view: TransactionParent, hash: string, index: number, source?: RpcTransaction) {
    super();
    this.#view = view;
    this.#hash = hash;
    this.#index = index;
    this.#source = source;
  }

  /** Makes `args` one of the own properties of the transaction and its logs, as it is once SubQuery has decoded them. */
  listArgs(decoded: RawParameters | undefined): void {
    this.#decoded = decoded;
    this.#listsArgs = decoded !== undefined;
  }

  protected read(key: string): unknown {
    const { block, context } = this.#view;
    switch (key) {
      case "hash":
        return this.#hash;
      case "blockHash":
        return block.hash;
      case "blockNumber":
        return block.height;
      case "blockTimestamp":
        return this.#view.timestamp();
      case "transactionIndex":
        return BigInt(this.#index);
      case "input":
        return this.#holderOf(key).input ?? "0x";
      case "args":
      case "params":
        this.#decoded ??= this.#view.contract.decodeCall(inputOf(this.#holderOf("input")));
        return this.#decoded?.decoder[key](this.#decoded.raw);
      case "logs":
        return this.#logs();
      case "receipt":
        return async () =>
          formatReceipt(await context.work.track(block.receipt(this.#hash, context.handlerKey)), this.#view);
      case "toJSON":
        return toJSON;
      default:
        return formatField(FORMATS, this.#holderOf(key), key);
    }
  }

  protected keys(): string[] {
    return [...Object.keys(this.#fetch()), ...ADDED_KEYS, ...(this.#listsArgs ? ["args"] : [])];
  }

  #logs(): Log[] {
    const logs = this.#view.logsOfTransaction(this.#hash);
    if (this.#listsArgs) for (const log of logs) Log.listArgs(log);
    return logs;
  }

  #holderOf(field: string): Partial<RpcTransaction> {
    const { block, context } = this.#view;
    const group = context.readsGroups && !this.#source && GROUP_OF_FIELD.get(field);
    return group ? (block.transaction(this.#hash, context.handlerKey, group) ?? {}) : this.#fetch();
  }

  /** A system log's transaction is in no block, so all that is known of it is its hash. */
  #fetch(): RpcTransaction {
    this.#source ??= this.#view.block.transaction(this.#hash, this.#view.context.handlerKey) ?? { hash: this.#hash };
    return this.#source;
  }
}
