import type { BlockAccess } from "../../../../chain/blocks.js";
import type { RealChain } from "../../../../chain/tooling.js";
import { ChainloomError } from "../../../../common/errors.js";
import type { Logger } from "../../../../common/log.js";
import { toQuantity } from "../../../../common/quantity.js";
import type { ChainManifest } from "../../../../project/manifest.js";
import type { Params } from "../../../../rpc/dialect.js";
import { createChainSync } from "../../../../sync/chain-sync.js";
import { openConnection } from "../../../../sync/connection.js";
import { createChainReader } from "../../../../sync/reader.js";
import type { ChainReader, ChainSync } from "../../../../sync/types.js";
import { CONNECT_MS } from "../../../../tooling/testing/whole-block.js";
import { isTraced } from "../../manifest/matching.js";
import { isRevert } from "../../runtime/globals/reverts.js";
import { tracesOf, unpackItems } from "../../sync/items.js";
import { model } from "../../sync/model.js";
import type { ChainTrace, RpcBlock, RpcLog, RpcReceipt, RpcTransaction } from "../../sync/types.js";
import { pinned, toChainBlock } from "./whole-block.js";

const OPTIONS = { unfinalizedBlocks: true, needsTimes: false };

/** A manifest's endpoints. */
export class EvmChain implements RealChain {
  readonly isAnswer = isRevert;
  readonly #manifest: ChainManifest;
  readonly #logger: Logger;
  readonly #sync: ChainSync;
  readonly #reader: ChainReader;
  #connected: Promise<unknown> | undefined;

  constructor(manifest: ChainManifest, logger: Logger) {
    this.#manifest = manifest;
    this.#logger = logger;
    this.#sync = createChainSync(manifest, OPTIONS, logger);
    this.#reader = createChainReader(model, manifest, {
      ask: (request) => this.#sync.serve(request),
      askNow() {
        throw new Error("A test cannot wait for chain data.");
      },
    });
  }

  async request(method: string, params: Params, block?: BlockAccess): Promise<unknown> {
    this.#connected ??= this.#sync.connect(AbortSignal.timeout(CONNECT_MS));
    await this.#connected;
    return this.#reader.request(method, pinned(params, block));
  }

  async fetchBlock(height: number): Promise<BlockAccess> {
    const block = (await this.request("eth_getBlockByNumber", [
      toQuantity(height),
      true,
    ])) as RpcBlock<RpcTransaction> | null;
    if (!block) {
      throw new ChainloomError("bad-test", `The endpoint of chain ${this.#manifest.chainId} has no block ${height}.`);
    }
    return toChainBlock({
      block,
      logs: (await this.request("eth_getLogs", [{ blockHash: block.hash }])) as RpcLog[],
      traces: isTraced(this.#manifest) ? await this.#fetchTraces(height, block.hash) : [],
      receipt: async (hash) => (await this.request("eth_getTransactionReceipt", [hash])) as RpcReceipt,
    });
  }

  async #fetchTraces(height: number, hash: string): Promise<readonly ChainTrace[]> {
    const { rpc, sources } = await openConnection(this.#manifest, OPTIONS, this.#logger);
    try {
      const block = await sources.blocks.read({ traces: [{}] }, { height, hash }, {});
      return block ? tracesOf(unpackItems(block)) : [];
    } finally {
      await rpc.close();
    }
  }

  close(): Promise<void> {
    return this.#sync.close();
  }
}
