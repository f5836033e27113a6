import type { RealChain } from "../../../../chain/tooling.js";
import type { Logger } from "../../../../common/log.js";
import type { ChainManifest } from "../../../../project/manifest.js";
import { createRpcClient } from "../../../../rpc/client.js";
import { CONNECT_MS } from "../../../../tooling/testing/whole-block.js";
import type { SubstrateManifest } from "../../manifest/types.js";
import { dialect } from "../../sync/dialect.js";
import { connect as connectSources } from "../../sync/sync.js";
import { WholeBlocks } from "./whole-blocks.js";

export function connect(given: ChainManifest, logger: Logger): RealChain {
  const manifest = given as SubstrateManifest;
  const rpc = createRpcClient({ chainId: manifest.chainId, endpoints: manifest.endpoints, logger, dialect });
  const blocks = new WholeBlocks(connectSources(rpc, manifest), manifest);
  return {
    isAnswer: blocks.isAnswer,
    request: (...call) => blocks.request(...call),
    async fetchBlock(height) {
      await rpc.connect(AbortSignal.timeout(CONNECT_MS));
      return blocks.read({ height });
    },
    close: () => rpc.close(),
  };
}
