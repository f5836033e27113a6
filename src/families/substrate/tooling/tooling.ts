import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { BundleEntry, FamilyTooling, NewChain, Starter } from "../../../chain/tooling.js";
import { ChainloomError } from "../../../common/errors.js";
import { fileAt, valueAt } from "../../../project/reading/data.js";
import { readText } from "../../../project/text-file.js";
import type { SubstrateManifest } from "../manifest/types.js";
import { SubstrateDatasourceKind, SubstrateHandlerKind } from "../public.js";
import { dialect } from "../sync/dialect.js";
import { findChain } from "./known-chains.js";

const CHAIN_TYPES = ["network", "chaintypes", "file"];

async function starter({ address, startBlock = 1 }: NewChain, template: string): Promise<Starter> {
  if (address)
    throw new ChainloomError("bad-setting", "The sources of substrate chains have no address. Leave out --address.");
  const filter = { module: "balances", method: "Transfer" };
  const handlers = [{ kind: SubstrateHandlerKind.Event, handler: "handleTransfer", filter }];
  const source = { kind: SubstrateDatasourceKind.Runtime, startBlock, mapping: { file: "./dist/index.js", handlers } };
  return { dataSources: template === "empty" ? [] : [source], comments: [], notes: [] };
}

/** `dist/chaintypes.js` is built from `src/chaintypes.ts`, whether or not `package.json` exports that. */
function chainTypesEntry({ network }: SubstrateManifest): BundleEntry[] {
  const file = network?.chainTypesFile;
  if (!file?.endsWith(".js") || basename(dirname(file)) !== "dist") return [];
  const name = basename(file, ".js");
  const source = join(dirname(file), "../src", `${name}.ts`);
  return existsSync(source) ? [{ name, source }] : [];
}

export const tooling: FamilyTooling<SubstrateManifest> = {
  codegen: {
    generate: async () => ({ modules: {}, contracts: 0, warnings: [] }),
    folders: [],
    globals: { subquery: ["api", "unsafeApi"], own: [] },
  },
  entryPoint: "chainloom/substrate",
  libraries: [
    { name: "@polkadot/api-augment", file: fileURLToPath(new URL("types-only.js", import.meta.url)) },
    { name: "@polkadot", dependencyOf: "@polkadot/types", typesFrom: "@polkadot/api" },
  ],
  entries: (chains) => [...new Map(chains.flatMap(chainTypesEntry).map((entry) => [entry.name, entry])).values()],
  findChain,
  askChainId: async (url) => (await import("../../../rpc/chain-id.js")).askChainId(url, dialect),
  askHeight: async (url) => (await import("../../../rpc/chain-id.js")).askHeadHeight(url, dialect),
  starter,
  sourceSettings: () => ({ kind: SubstrateDatasourceKind.Runtime }),
  networkSettings: (manifest, name) =>
    valueAt(manifest.data, ...CHAIN_TYPES) ? { chaintypes: { file: name(fileAt(manifest, CHAIN_TYPES)) } } : {},
  publishedFiles({ network }) {
    const file = network?.chainTypesFile;
    return new Map(file ? [[file, readText(file, "bundle")]] : []);
  },
  async testing() {
    const [{ connect }, { SubstrateTestChain }] = await Promise.all([
      import("./testing/real-chain.js"),
      import("./testing/test-chain.js"),
    ]);
    return { connect, createTestChain: (options) => new SubstrateTestChain(options) };
  },
};
