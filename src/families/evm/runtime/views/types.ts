import type { PendingWork } from "../../../../mapping/pending-work.js";
import type { EvmBlock } from "../../sync/block.js";
import type { ChainItem } from "../../sync/types.js";
import type { Contract } from "../abi/contract.js";

/** What views need to know of the chain that they belong to. */
export interface ViewContext {
  /** The handler that is running, which is the one that sync learns about when data has to be fetched. */
  handlerKey: number;
  /** `skipTransactions` is in effect. */
  readonly light: boolean;
  /** The chain has a bulk source, so fields are read by their groups. */
  readonly readsGroups: boolean;
  readonly work: Pick<PendingWork, "track">;
}

/** What a log, a transaction and a receipt need of their `BlockView`. */
export interface ParentBlock {
  readonly block: EvmBlock;
  readonly contract: Contract;
  readonly context: ViewContext;
  /** The `EthereumBlock`. */
  readonly value: object;
  timestamp(): bigint;
  checksummed(address: string): string;
  transactionOf(item: ChainItem): object | undefined;
}
