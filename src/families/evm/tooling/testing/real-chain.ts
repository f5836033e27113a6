import type { BlockAccess } from "../../../../chain/blocks.js";
import type { RealChain } from "../../../../chain/tooling.js";
import { ChainloomError } from "../../../../common/errors.js";
import type { Logger } from "../../../../common/log.js";
import { toQuantity } from "../../../../common/quantity.js";
import type { ChainManifest } from "../../../../project/manifest.js";
import type { Params } from "../../../../rpc/dialect.js";
import { createChainSync } from "../../../../sync/chain-sync.js";
import { createChainReader } from "../../../../sync/reader.js";
import type { ChainReader, ChainSync } from "../../../../sync/types.js";
import { isRevert } from "../../runtime/globals/reverts.js";
import { model } from "../../sync/model.js";
import type { RpcBlock, RpcLog, RpcReceipt, RpcTransaction } from "../../sync/types.js";
import { pinned, toChainBlock } from "./whole-block.js";

/** A node waits for an endpoint for as long as it takes. A test run must end. */
const CONNECT_MS = 20_000;

/** A manifest's endpoints. */
export class EvmChain implements RealChain {
  readonly isAnswer = isRevert;
  readonly #chainId: string;
  readonly #sync: ChainSync;
  readonly #reader: ChainReader;
  #connected: Promise<unknown> | undefined;

  constructor(manifest: ChainManifest, logger: Logger) {
    this.#chainId = manifest.chainId;
    this.#sync = createChainSync(manifest, { unfinalizedBlocks: true, needsTimes: false }, logger);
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
      throw new ChainloomError("bad-test", `The endpoint of chain ${this.#chainId} has no block ${height}.`);
    }
    return toChainBlock({
      block,
      logs: (await this.request("eth_getLogs", [{ blockHash: block.hash }])) as RpcLog[],
      receipt: async (hash) => (await this.request("eth_getTransactionReceipt", [hash])) as RpcReceipt,
    });
  }

  close(): Promise<void> {
    return this.#sync.close();
  }
}
