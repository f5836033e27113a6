import type { RealChain } from "../../../../chain/tooling.js";
import type { Logger } from "../../../../common/log.js";
import type { ChainManifest } from "../../../../project/manifest.js";
import { createRpcClient } from "../../../../rpc/client.js";
import { CONNECT_MS } from "../../../../tooling/testing/whole-block.js";
import { Calls } from "../../sync/calls.js";
import { dialect } from "../../sync/dialect.js";
import { CometNode } from "../../sync/node.js";
import { wholeBlock } from "./whole-block.js";

const OPTIONS = { attempts: 3 };

export function connect({ chainId, endpoints }: ChainManifest, logger: Logger): RealChain {
  const rpc = createRpcClient({ chainId, endpoints, logger, dialect });
  const [node, calls] = [new CometNode(rpc), new Calls(rpc)];
  return {
    // An application's own errors come as results.
    isAnswer: () => false,
    async request(method, params, at) {
      const block = at && { height: at.height, hash: at.hash, final: true };
      const { outcome } = await calls.call({ method, params, block }, OPTIONS);
      return "result" in outcome ? outcome.result : undefined;
    },
    async fetchBlock(height) {
      await rpc.connect(AbortSignal.timeout(CONNECT_MS));
      const block = await node.block({ height }, OPTIONS, (reply) => reply);
      return node.results(height, block.block.data.txs?.length ?? 0, OPTIONS, (results) => wholeBlock(block, results));
    },
    close: () => rpc.close(),
  };
}
