import type { NewChain, Starter } from "../../../chain/tooling.js";
import type { Path } from "../../../project/reading/data.js";
import { addressFlag } from "./addresses.js";
import { findFirstBlock, NO_OLD_STATE } from "./import-abi/first-block.js";

const NO_ADDRESS: [Path, string] = [
  ["dataSources", 0, "options", "abi"],
  "Every token matches until an address is given here.",
];

export async function starter(chain: NewChain, template: string): Promise<Starter> {
  const address = chain.address && addressFlag(chain.address);
  if (template === "empty") return { dataSources: [], comments: [], notes: [] };
  const notes: string[] = [];
  let { startBlock } = chain;
  // Only an endpoint that the user named is called.
  if (startBlock === undefined && chain.endpoint && address) {
    startBlock = await findFirstBlock(chain.chainId, [{ url: chain.endpoint }], address);
    if (!startBlock) notes.push(NO_OLD_STATE);
  }
  const source = {
    kind: "ethereum/Runtime",
    startBlock: startBlock ?? 1,
    options: { abi: "erc20", ...(address && { address }) },
    assets: { erc20: { file: "./abis/erc20-events.json" } },
    mapping: {
      file: "./dist/index.js",
      handlers: [
        {
          kind: "ethereum/LogHandler",
          handler: "handleTransfer",
          filter: { topics: ["Transfer(address indexed from, address indexed to, uint256 value)"] },
        },
      ],
    },
  };
  return { dataSources: [source], comments: address ? [] : [NO_ADDRESS], notes };
}
