import type { NewChain, Starter } from "../../../chain/tooling.js";
import type { ManifestTable, Path } from "../../../project/reading/data.js";
import { addressFlag } from "./addresses.js";
import { findFirstBlock, NO_OLD_STATE } from "./import-abi/first-block.js";

const TRANSFER = "Transfer(address indexed from, address indexed to, uint256 value)";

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
  const first = { kind: "ethereum/Runtime", startBlock: startBlock ?? 1 };
  const unnamed = `Every ${template === "exchange" ? "factory" : "token"} matches until an address is given here.`;
  const comments: [Path, string][] = address ? [] : [[["dataSources", 0, "options", "abi"], unnamed]];
  if (template === "erc20") {
    const token = contract("erc20", address, { erc20: "erc20-events" }, { handleTransfer: TRANSFER });
    return { dataSources: [{ ...first, ...token }], comments, notes };
  }
  const abis = { factory: "factory", erc20: "erc20-metadata" };
  const factory = contract("factory", address, abis, { handlePairCreated: "PairCreated" });
  const pair = contract("pair", undefined, { pair: "pair" }, { handleSync: "Sync", handleSwap: "Swap" });
  comments.push([["templates", 0, "wholeBlock"], "A pair also gets what it logged before the factory announced it."]);
  const templates = [{ name: "Pair", kind: first.kind, wholeBlock: true, ...pair }];
  return { dataSources: [{ ...first, ...factory }], templates, comments, notes };
}

/** `files` has the files in `abis/` by asset, and `events` the events by handler. */
function contract(
  abi: string,
  address: string | undefined,
  files: Record<string, string>,
  events: Record<string, string>,
): ManifestTable {
  return {
    options: { abi, ...(address && { address }) },
    assets: Object.fromEntries(Object.entries(files).map(([name, file]) => [name, { file: `./abis/${file}.json` }])),
    mapping: {
      file: "./dist/index.js",
      handlers: Object.entries(events).map(([handler, event]) => ({
        kind: "ethereum/LogHandler",
        handler,
        filter: { topics: [event] },
      })),
    },
  };
}
