import type { KnownChain } from "../../../chain/tooling.js";
import { folded } from "../../../project/spelling.js";
import { readChainId } from "../manifest/shape.js";

/** viem's name for a chain, by the name that people use. */
const NICKNAMES: Record<string, string> = {
  ethereum: "mainnet",
  eth: "mainnet",
  matic: "polygon",
  op: "optimism",
  bnb: "bsc",
  local: "anvil",
};
const LABELS: Record<string, string> = { 1: "ethereum", 31337: "anvil" };
/** HyperEVM and its testnet, whose public endpoints answer every call from the latest block. */
const WITHOUT_HISTORY: number[] = [999, 998];

/** Looks a name or an id up in viem's list. An id that is not there is still a chain. */
export async function findChain(nameOrId: string): Promise<KnownChain | undefined> {
  const chains = Object.entries(await import("viem/chains")).filter(([, chain]) => "rpcUrls" in chain);
  const id = readChainId(nameOrId);
  const name = folded(nameOrId.replaceAll(" ", ""));
  const found = id
    ? chains.filter(([, chain]) => String(chain.id) === id).sort(([a], [b]) => a.length - b.length)[0]
    : (chains.find(([key]) => folded(key) === (NICKNAMES[name] ?? name)) ??
      chains.find(([, chain]) => folded(chain.name.replaceAll(" ", "")) === name));
  if (!found) return id ? { chainId: id, label: `chain-${id}` } : undefined;
  const [key, chain] = found;
  const label = LABELS[chain.id] ?? key.replace(/(?<=[a-z\d])[A-Z]/g, "-$&").toLowerCase();
  const publicEndpoint = WITHOUT_HISTORY.includes(chain.id) ? undefined : chain.rpcUrls.default.http[0];
  return { chainId: String(chain.id), label, publicEndpoint };
}
