import type { BlockAccess, PartName } from "../../../chain/blocks.js";
import { ChainloomError } from "../../../common/errors.js";
import { HEADER_GROUP } from "./field-groups.js";
import { logsOf, tracesOf } from "./items.js";
import type { AnyBlock, ChainItem, ChainLog, ChainTrace, RpcBlock, RpcReceipt, RpcTransaction } from "./types.js";

export const HEADER: PartName = { kind: "header", id: "" };
/** The header with full transactions. */
export const BLOCK: PartName = { kind: "block", id: "" };
/** Every log of the block. */
export const LOGS: PartName = { kind: "logs", id: "" };

/** What system logs have for a transaction hash. */
export function isZeroHash(hash: string): boolean {
  return /^0x0*$/.test(hash);
}

/** A block's parts under their EVM names. The methods block the thread on a miss. */
export class EvmBlock {
  readonly access: BlockAccess<ChainItem>;
  readonly height: number;
  readonly hash: string;
  #transactionsByHash: Map<string, RpcTransaction> | undefined;

  constructor(access: BlockAccess<ChainItem>) {
    this.access = access;
    this.height = access.height;
    this.hash = access.hash;
  }

  /** Logs that may match a handler, in order. There can be others among them. */
  get logs(): readonly ChainLog[] {
    return logsOf(this.access.items);
  }

  /** Likewise for call frames. */
  get traces(): readonly ChainTrace[] {
    return tracesOf(this.access.items);
  }

  timeMs(handlerKey: number): number {
    return this.access.timeMs(handlerKey);
  }

  header(handlerKey: number): AnyBlock {
    return this.access.partNow(HEADER, handlerKey).json();
  }

  /** At least the fields of `HEADER_GROUP`. */
  summary(handlerKey: number): Partial<AnyBlock> {
    return this.access.held(HEADER) ? this.header(handlerKey) : this.access.partNow(HEADER_GROUP, handlerKey).json();
  }

  transactions(handlerKey: number): RpcTransaction[] {
    return this.access.partNow(BLOCK, handlerKey).json<RpcBlock<RpcTransaction>>().transactions;
  }

  /** Undefined for a system log's transaction, which no block lists. A group as `kind` may give only its fields. */
  transaction(anyCaseHash: string, handlerKey: number, kind = "transaction"): RpcTransaction | undefined {
    const hash = anyCaseHash.toLowerCase();
    if (isZeroHash(hash)) return undefined;
    const part = this.access.partNow({ kind, id: hash }, handlerKey);
    if (part.kind !== BLOCK.kind) return part.json<RpcTransaction | null>() ?? undefined;
    const { transactions } = part.json<RpcBlock<RpcTransaction>>();
    this.#transactionsByHash ??= new Map(transactions.map((each) => [each.hash.toLowerCase(), each]));
    return this.#transactionsByHash.get(hash);
  }

  allLogs(handlerKey: number): readonly ChainLog[] {
    return this.access.partNow(LOGS, handlerKey).json();
  }

  /** False too for a transaction that ran in another block. */
  async succeeded({ hash, gas }: RpcTransaction, handlerKey: number): Promise<boolean> {
    const receipt = await this.#findReceipt(hash, handlerKey);
    if (!receipt) return false;
    if (receipt.status !== undefined && receipt.status !== null) return Number(receipt.status) !== 0;
    // Before Byzantium, receipts have no status, and a failure used all the gas and left no log.
    if (Number(receipt.gasUsed) < Number(gas) || receipt.logs.length > 0) return true;
    throw new ChainloomError(
      "no-receipt",
      `The receipt of transaction ${hash} in block ${this.height} has no status, which the "success" filter needs. ` +
        "Use an endpoint that gives it for blocks before Byzantium, such as Erigon or reth, or start from a later block.",
    );
  }

  async #findReceipt(hash: string, handlerKey: number): Promise<RpcReceipt | null> {
    return (await this.access.part({ kind: "receipt", id: hash.toLowerCase() }, handlerKey)).json();
  }

  async receipt(hash: string, handlerKey: number): Promise<RpcReceipt> {
    const receipt = await this.#findReceipt(hash, handlerKey);
    if (receipt) return receipt;
    throw new ChainloomError(
      "no-receipt",
      `Transaction ${hash} has no receipt in block ${this.height}: it is a system log's, or it ran in another block. ` +
        "Catch this error in the handler to go on without one.",
    );
  }
}
