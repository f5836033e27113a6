// Runs handlers on blocks that are wholly at hand, in this thread and with no database.

import type { Logger } from "../../common/log.js";
import { toQuantity } from "../../common/quantity.js";
import { isRevert } from "../../families/evm/runtime/globals/reverts.js";
import { toChainLog } from "../../families/evm/runtime/views/receipt.js";
import { createMapping } from "../../mapping/mapping.js";
import type { Mapping, MappingFamily } from "../../mapping/types.js";
import type { ChainManifest, DynamicSource } from "../../project/manifest.js";
import type { HandlerStore } from "../../store/types.js";
import type { ChainBlock, RpcBlock, RpcLog, RpcReceipt, RpcTransaction, SegmentAhead } from "../../sync/types.js";

export interface WholeBlock {
  block: RpcBlock<RpcTransaction>;
  logs: RpcLog[];
  receipt(hash: string): Promise<RpcReceipt>;
}

export interface HarnessOptions {
  manifest: ChainManifest;
  family: MappingFamily;
  store: HandlerStore;
  logger: Logger;
  env: Record<string, string>;
  /** Answers the handlers' own calls. An error that is no revert fails the block. */
  request(method: string, params: unknown[]): Promise<unknown>;
}

/** Every log is in the block already, so a new source has nothing to wait for. */
const NOTHING_AHEAD: SegmentAhead = {
  complete: () => undefined,
  comingAbove: () => [],
};

export class Harness {
  readonly sources: DynamicSource[] = [];
  readonly mapping: Mapping;
  #failure: unknown;

  constructor({ request, ...options }: HarnessOptions) {
    const chain = {
      watch: () => {},
      request: (method: string, params: unknown[], block?: ChainBlock) =>
        request(method, block ? [...params, toQuantity(block.height)] : params).catch((error) => {
          if (!isRevert(error)) this.#failure ??= error;
          throw error;
        }),
    };
    this.mapping = createMapping({ ...options, chain, onCall: () => {} });
    this.mapping.reset([], {});
  }

  /** Gives the number of handler calls. A call that got no answer fails the block, even if a handler caught it. */
  async run(whole: WholeBlock): Promise<number> {
    this.#failure = undefined;
    const calls = await this.mapping.runBlock(toChainBlock(whole), NOTHING_AHEAD).catch((error) => {
      throw this.#failure ?? error;
    });
    if (this.#failure) throw this.#failure;
    this.sources.push(...this.mapping.takeNewSources());
    return calls;
  }
}

function toChainBlock({ block, logs: rpcLogs, receipt }: WholeBlock): ChainBlock {
  const logs = rpcLogs.map(toChainLog);
  const time = Number(block.timestamp);
  return {
    height: Number(block.number),
    hash: block.hash,
    logs,
    knownTime: time,
    time: () => time,
    header: () => block,
    transactions: () => block.transactions,
    transaction: (hash) => block.transactions.find((transaction) => transaction.hash === hash),
    allLogs: () => logs,
    receipt,
  };
}
