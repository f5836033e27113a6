import { syncBuiltinESMExports } from "node:module";
import { fileURLToPath } from "node:url";
import threads from "node:worker_threads";
import { Refusal, serveChain } from "../../support/rpc-server.js";
import { type FamilyKit, ROOT_ADDRESS } from "../kit.js";
import "./family.mjs";

// A real family is listed in `families/index.ts`. This one has to add itself in each thread.
threads.Worker = class extends threads.Worker {
  constructor(file, options) {
    super(file, { ...options, execArgv: ["--import", new URL("family.mjs", import.meta.url).href] });
  }
};
syncBuiltinESMExports();

const sealOf = (chain, height) => Number(chain.hash(height).slice(0, 8));
const stateOf = (chain, height, key) => sealOf(chain, height) + key;

export function blockOf(chain, height) {
  const events = chain.logs(height).map(({ address, data }) => {
    return { name: address === ROOT_ADDRESS ? "root" : "child", address, data };
  });
  return { height, hash: chain.hash(height), timeMs: chain.time(height) * 1000, seal: sealOf(chain, height), events };
}

function protocolOf(chain) {
  const headerOf = (height) => ({ height, hash: chain.hash(height), parentHash: height ? chain.hash(height - 1) : "" });
  function answer({ method, params }, head) {
    const tags = { latest: head, final: Math.max(0, head - chain.finality) };
    const height = params.hash ? chain.locate(params.hash)?.height : (tags[params.tag] ?? params.height);
    if (method === "network") return `toy-${chain.chainId}`;
    if (method === "filled") {
      if (params.to > head) throw new Refusal(-1, "nix");
      const heights = Array.from({ length: params.to - params.from + 1 }, (_, i) => params.from + i);
      return heights.filter((at) => chain.logs(at).length > 0).map((at) => ({ height: at, hash: chain.hash(at) }));
    }
    if (!(height <= head)) return null;
    if (method === "state") return stateOf(chain, height, params.key);
    return method === "header" ? headerOf(height) : blockOf(chain, height);
  }
  return { answer, subscribe: "watch", push: (id) => ({ id, result: headerOf(chain.head) }) };
}

export const toy = (forks: boolean): FamilyKit => ({
  family: "toy",
  forks,
  keyed: false,
  network: { forks },
  chainIdOf: (chain) => `toy-${chain.chainId}`,
  serve: (chain, options) => serveChain(chain, { ...options, protocol: protocolOf(chain) }),
  root: { handlers: [{ key: 0, kind: "event", name: "handleEvent", event: "root" }] },
  child: { handlers: [{ key: 1, kind: "event", name: "handleEvent", event: "child" }] },
  eventsIn: (block) => block.items,
  mappingFile: fileURLToPath(new URL("handlers.cjs", import.meta.url)),
  facts: [
    () => 0,
    (chain, height) => chain.time(height) * 1000,
    sealOf,
    (chain, height, _, { key }) => stateOf(chain, height, key),
  ],
  probe: { call: ["state", { key: 1 }], resultAt: (chain, height) => stateOf(chain, height, 1), part: "Block seal" },
});
