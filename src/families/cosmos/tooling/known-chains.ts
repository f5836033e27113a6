import type { KnownChain } from "../../../chain/tooling.js";
import { folded } from "../../../project/spelling.js";

const CHAIN_IDS = {
  cosmoshub: "cosmoshub-4",
  akash: "akashnet-2",
  archway: "archway-1",
  axelar: "axelar-dojo-1",
  celestia: "celestia",
  dydx: "dydx-mainnet-1",
  injective: "injective-1",
  juno: "juno-1",
  neutron: "neutron-1",
  noble: "noble-1",
  osmosis: "osmosis-1",
  stargaze: "stargaze-1",
  stride: "stride-1",
};

/** IBC's form of a chain id: a name, and the number of the chain's revision. */
const WITH_REVISION = /^([a-z][\w.-]*)-\d+$/i;

export function findChain(nameOrId: string): KnownChain | undefined {
  const given = nameOrId.trim();
  const name = folded(given) === "cosmos" ? "cosmoshub" : folded(given);
  const known = Object.entries(CHAIN_IDS).find(([label, chainId]) => label === name || chainId === given);
  if (known) return { label: known[0], chainId: known[1] };
  return WITH_REVISION.test(given)
    ? { label: given.toLowerCase().replace(/[^a-z\d]+/g, "-"), chainId: given }
    : undefined;
}
