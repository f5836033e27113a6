import { fileURLToPath } from "node:url";
import { drawLies, serveEndpoints } from "../simulation/lies.js";
import { stateOf } from "../simulation/oracle.js";
import { word } from "../support/chain.js";
import { serveChain } from "../support/rpc-server.js";
import { EVENT, type FamilyKit, ROOT_ADDRESS } from "./kit.js";

const handlers = (key) => [{ key, kind: "log", name: "handleEvent", topics: [EVENT] }];
const transactionOf = (chain, height, log) =>
  chain.transactions(height).find(({ hash }) => hash === log.transactionHash);
const callResult = (chain, height) => word(chain.hash(height));

export const evm: FamilyKit = {
  family: "ethereum",
  forks: true,
  keyed: true,
  chainIdOf: (chain) => String(chain.chainId),
  serve: (chain, options) => serveChain(chain, { ...options, call: (_, height) => callResult(chain, height) }),
  root: { address: ROOT_ADDRESS, handlers: handlers(0) },
  child: { handlers: handlers(1) },
  eventsIn: (block) => block.items,
  mappingFile: fileURLToPath(new URL("../simulation/handlers.cjs", import.meta.url)),
  facts: [
    () => 0,
    (chain, height) => chain.time(height),
    (chain, height) => chain.hash(height - 1).slice(0, 10),
    (chain, height, log) => `0x${transactionOf(chain, height, log)?.from.slice(-4) ?? 0}`,
    (chain, height, log) => (transactionOf(chain, height, log) ? chain.hash(height).slice(0, 10) : 1),
    (chain, height) => chain.transactions(height).length,
    (chain, height, _, { key }) => stateOf(chain, height, key) ?? 0,
  ],
  probe: { call: ["eth_call", [{ to: ROOT_ADDRESS, data: "0x01" }]], resultAt: callResult, part: "header" },
  drawLies,
  serveEndpoints,
};
