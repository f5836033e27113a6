import { addTo } from "../../../../common/lists.js";
import type { EvmBlock } from "../../sync/block.js";
import { HEADER_FIELDS } from "../../sync/field-groups.js";
import type { ChainItem, ChainLog, RpcTransaction } from "../../sync/types.js";
import type { Contract } from "../abi/contract.js";
import { checksumAddress } from "../abi/keccak.js";
import { formatField, formatsOf, toBigInt, toNumber, toOptionalBigInt } from "./formats.js";
import { LazyRecord } from "./lazy-record.js";
import { Log } from "./log.js";
import { TransactionView } from "./transaction.js";
import type { ParentBlock, ViewContext } from "./types.js";

const FORMATS = formatsOf(
  [toBigInt, "difficulty gasLimit gasUsed size totalDifficulty"],
  [toOptionalBigInt, "baseFeePerGas blockGasCost blobGasUsed excessBlobGas"],
);
const ADDED_KEYS = ["transactions", ...FORMATS.keys(), "logs"];

/**
 * A block as the handlers of one ABI see it, so that no handler gets `args` that another ABI decoded. Its `value` is
 * an `EthereumBlock`. A log or a transaction is one object, by whichever way it is reached.
 */
export class BlockView extends LazyRecord implements ParentBlock {
  readonly block: EvmBlock;
  readonly contract: Contract;
  readonly context: ViewContext;
  #timestamp: bigint | undefined;
  #lastAddress = { plain: "", checksummed: "" };
  #transactions: Map<string, TransactionView> | undefined;
  readonly #handledLogs: Log[] = [];
  #everyLog: { inOrder: Log[]; byTransaction: Map<string, Log[]> } | undefined;

  constructor(block: EvmBlock, contract: Contract, context: ViewContext) {
    super();
    this.block = block;
    this.contract = contract;
    this.context = context;
  }

  timestamp(): bigint {
    this.#timestamp ??= BigInt(this.block.timeMs(this.context.handlerKey) / 1000);
    return this.#timestamp;
  }

  /** Neighbouring logs mostly come from one contract. */
  checksummed(address: string): string {
    if (address !== this.#lastAddress.plain)
      this.#lastAddress = { plain: address, checksummed: checksumAddress(address) };
    return this.#lastAddress.checksummed;
  }

  log(source: ChainLog): Log {
    const siblings = this.#everyLog?.byTransaction.get(source.transactionHash);
    const log = Log.findAmong(siblings, source) ?? new Log(this, source);
    this.#handledLogs.push(log);
    return log;
  }

  transaction(source: RpcTransaction): TransactionView {
    return this.#transaction(source.hash, toNumber(source.transactionIndex), source);
  }

  transactionOf(item: ChainItem): object | undefined {
    return this.context.light ? undefined : this.#transaction(item.transactionHash, item.transactionIndex).value;
  }

  logsOfTransaction(hash: string): Log[] {
    return [...(this.#fetchLogs().byTransaction.get(hash) ?? [])];
  }

  protected read(key: string): unknown {
    switch (key) {
      case "timestamp":
        return this.timestamp();
      case "number":
        return this.block.height;
      case "hash":
        return this.block.hash;
      case "transactions":
        return this.block
          .transactions(this.context.handlerKey)
          .map((source) => (this.context.light ? source.hash : this.transaction(source).value));
      case "logs":
        return [...this.#fetchLogs().inOrder];
      default: {
        const { readsGroups, handlerKey } = this.context;
        const inGroup = readsGroups && HEADER_FIELDS.includes(key);
        return formatField(FORMATS, inGroup ? this.block.summary(handlerKey) : this.block.header(handlerKey), key);
      }
    }
  }

  protected keys(): string[] {
    return [...Object.keys(this.block.header(this.context.handlerKey)), ...ADDED_KEYS];
  }

  #transaction(hash: string, index: number, source?: RpcTransaction): TransactionView {
    this.#transactions ??= new Map();
    let view = this.#transactions.get(hash);
    if (!view) {
      view = new TransactionView(this, hash, index, source);
      this.#transactions.set(hash, view);
    }
    return view;
  }

  #fetchLogs(): { inOrder: Log[]; byTransaction: Map<string, Log[]> } {
    if (this.#everyLog) return this.#everyLog;
    const handled = groupByTransaction(this.#handledLogs);
    const inOrder = this.block
      .allLogs(this.context.handlerKey)
      .map((source) => Log.findAmong(handled.get(source.transactionHash), source) ?? new Log(this, source));
    this.#everyLog = { inOrder, byTransaction: groupByTransaction(inOrder) };
    return this.#everyLog;
  }
}

function groupByTransaction(logs: Log[]): Map<string, Log[]> {
  const groups = new Map<string, Log[]>();
  for (const log of logs) addTo(groups, log.transactionHash, log);
  return groups;
}
