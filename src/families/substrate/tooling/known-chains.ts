import type { KnownChain } from "../../../chain/tooling.js";
import { folded } from "../../../project/spelling.js";
import { readHash } from "../manifest/shape.js";

const CHAINS: [label: string, chainId: string, publicEndpoint: string][] = [
  ["polkadot", "0x91b171bb158e2d3848fa23a9f1c25182fb8e20313b2c1eb49219da7a70ce90c3", "wss://rpc.polkadot.io"],
  ["kusama", "0xb0a8d493285c2df73290dfb7e61f870f17b41801197a149ca93654499ea3dafe", "wss://kusama-rpc.polkadot.io"],
  ["westend", "0xe143f23803ac50e8f6f8e62695d1ce9e4e1d68aa36c1cd2cfd15340213f3423e", "wss://westend-rpc.polkadot.io"],
  [
    "polkadot-asset-hub",
    "0x68d56f15f85d3136970ec16946040bc1752654e906147f7e43e9d539d7c3de2f",
    "wss://polkadot-asset-hub-rpc.polkadot.io",
  ],
  [
    "kusama-asset-hub",
    "0x48239ef607d7928874027a43a67689209727dfb3d3dc5e5b03a39bdc2eda771a",
    "wss://kusama-asset-hub-rpc.polkadot.io",
  ],
];

export async function findChain(nameOrId: string): Promise<KnownChain | undefined> {
  const hash = readHash(nameOrId.trim());
  const known = CHAINS.find(([label, chainId]) => chainId === hash || folded(label) === folded(nameOrId));
  if (known) return { label: known[0], chainId: known[1], publicEndpoint: known[2] };
  return hash ? { label: `chain-${hash.slice(2, 10)}`, chainId: hash } : undefined;
}
