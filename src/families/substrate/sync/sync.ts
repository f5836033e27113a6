import type { Connection, FamilySync } from "../../../chain/sync.js";
import { sourcesOf } from "../../../project/manifest.js";
import { loadChainTypes } from "../chain-types.js";
import type { SubstrateManifest } from "../manifest/types.js";
import type { Filter } from "../model.js";
import { Blocks } from "./blocks.js";
import { Calls } from "./calls.js";
import { dialect } from "./dialect.js";
import { SubstrateHeaders } from "./headers.js";
import { Parts } from "./parts.js";
import { type Endpoints, Requests } from "./requests.js";
import { Runtimes, versionIn } from "./runtimes.js";

/** Nodes name their finalized block. One that does not keeps the state of this many blocks. */
const FINALITY_DEPTH = 200;

export function connect(rpc: Endpoints, manifest: SubstrateManifest): Connection<Filter> {
  const requests = new Requests(rpc);
  const headers = new SubstrateHeaders(requests);
  const runtimes = new Runtimes(requests, headers);
  const readsCalls = sourcesOf([manifest]).some(({ handlers }) => handlers.some(({ kind }) => kind === "call"));
  const blocks = new Blocks(requests, runtimes, loadChainTypes(manifest), readsCalls);
  return {
    headers,
    blocks,
    parts: new Parts(requests, runtimes, blocks),
    calls: new Calls(requests, runtimes),
    async metadata(signal) {
      const [chain, { specName }] = await Promise.all([
        rpc.request<string>("system_chain", [], { signal }),
        requests.checked("state_getRuntimeVersion", [], { signal }, versionIn),
      ]);
      return { chain: String(chain), specName };
    },
  };
}

export const sync: FamilySync<SubstrateManifest, Filter> = { dialect, finalityDepth: () => FINALITY_DEPTH, connect };
