// Real metadata, from polkadot.js's own test data (Apache-2.0).
import { createRequire } from "node:module";
import { createRegistry } from "../../../src/families/substrate/scale/registry.js";

const SAMPLES: Record<string, [specName: string, specVersion: number]> = {
  "v11/substrate": ["node", 254],
  "v13/polkadot": ["polkadot", 9100],
  "v14/kusama": ["kusama", 1002000],
  "v13/kusama": ["kusama", 9100],
  "v14/polkadot": ["polkadot", 1002000],
  "v15/asset-hub-kusama": ["statemine", 1003000],
  "v16/substrate": ["node", 268],
};

const loaded = new Map();

export async function loadRuntime(name: string) {
  if (!loaded.has(name)) {
    const { default: written } = createRequire(import.meta.url)(`@polkadot/types-support/metadata/${name}-hex`);
    // The later ones are as `Metadata_metadata_at_version` wraps them.
    const hex = `0x${written.slice(written.indexOf("6d657461"))}`;
    const [specName, specVersion] = SAMPLES[name];
    const version = { specName, specVersion, apis: [] };
    const description = {
      chain: "Polkadot",
      properties: { ss58Format: 0 },
      version,
      metadata: Buffer.from(hex.slice(2), "hex"),
    };
    loaded.set(name, { hex, version, ...createRegistry(description, {}) });
  }
  return loaded.get(name);
}
