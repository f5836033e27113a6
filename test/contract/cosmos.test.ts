import { fileURLToPath } from "node:url";
import { QueryBalanceRequest } from "cosmjs-types/cosmos/bank/v1beta1/query.js";
import { type Block, chainIdOf, cometNode, serveComet } from "../families/cosmos/node.js";
import type { TestChain } from "../support/chain.js";
import { type FamilyKit, ROOT_ADDRESS } from "./kit.js";
import { contractSuite } from "./suite.js";

const CALL = "/zone.v1.MsgCall";
const VERSIONS = ["0.38", "0.34", "0.37"] as const;
const balanceOf = (address: string, height: number) => height * 7 + Number(address);
const request = Buffer.from(QueryBalanceRequest.encode({ address: "1", denom: "stake" }).finish()).toString("hex");
const params = { path: "/cosmos.bank.v1beta1.Query/Balance", data: request };

/** Each log is a transaction with one message. */
const blocksOf =
  (chain: TestChain) =>
  (height: number): Block => ({
    txs: chain.logs(height).map(({ address, data }, index) => {
      const type = address === ROOT_ADDRESS ? "root" : "child";
      return {
        messages: [
          { typeUrl: CALL, value: new Uint8Array(), events: [[type, { address, data, index: String(index) }]] },
        ],
      };
    }),
  });

const handlerOf = (key: number, type: string) => ({
  key,
  kind: "event",
  name: "handleEvent",
  type,
  message: { type: CALL },
});

const kit: FamilyKit = {
  family: "cosmos",
  forks: false,
  keyed: true,
  chainIdOf,
  serve: (chain, options) =>
    serveComet(chain, blocksOf(chain), { ...options, balanceOf, version: VERSIONS[chain.seed % 3] }),
  root: { handlers: [handlerOf(0, "root")] },
  child: { handlers: [handlerOf(1, "child")] },
  eventsIn: ({ items }) =>
    items.flatMap(({ event }) => (event ? { address: event.attributes[1], data: event.attributes[3] } : [])),
  mappingFile: fileURLToPath(new URL("cosmos/handlers.cjs", import.meta.url)),
  facts: [
    () => 0,
    (chain, height) => chain.time(height) * 1000,
    (chain, height) => chain.logs(height).length,
    () => 2,
    (_, height, __, { key }) => balanceOf(String(key), height),
  ],
  probe: {
    call: ["abci_query", params],
    resultAt: (chain, height) =>
      cometNode(chain, blocksOf(chain), { balanceOf }).answer(
        { method: "abci_query", params: { ...params, height: String(height) } },
        height,
      ),
    part: "results",
  },
};

contractSuite(kit, { stream: 3, simulation: 1 });
