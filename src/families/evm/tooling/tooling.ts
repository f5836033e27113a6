import { fileURLToPath } from "node:url";
import type { FamilyTooling } from "../../../chain/tooling.js";
import { assetsOf } from "../../../project/manifest.js";
import { valueAt } from "../../../project/reading/data.js";
import { pick } from "../../../tooling/config/sources.js";
import type { EvmManifest } from "../manifest/types.js";
import { dialect } from "../sync/dialect.js";
import { replaceAddresses } from "./addresses.js";
import { codegen } from "./codegen/codegen.js";
import { findChain } from "./known-chains.js";

const NATIVE_ARITHMETIC = fileURLToPath(new URL("../runtime/abi/native-arithmetic.js", import.meta.url));
const BIG_NUMBER_PATCH = {
  module: /@ethersproject[\\/]bignumber[\\/]lib\.esm[\\/]bignumber\.js$/,
  code: `import { patchEthers } from ${JSON.stringify(NATIVE_ARITHMETIC)};
    patchEthers(BigNumber, (hex) => new BigNumber(_constructorGuard, hex));`,
};

export const tooling: FamilyTooling<EvmManifest> = {
  codegen,
  entryPoint: "chainloom",
  libraries: [
    { name: "ethers" },
    { name: "@ethersproject", dependencyOf: "ethers", patch: BIG_NUMBER_PATCH },
    { name: "viem", typesNeededBy: /\bclient\b|["']viem\b/ },
  ],
  findChain,
  askChainId: async (url) => (await import("../../../rpc/chain-id.js")).askChainId(url, dialect),
  async askHeight(url) {
    const { askOnce } = await import("../../../rpc/chain-id.js");
    const height = Number((await askOnce(url, dialect, { method: "eth_blockNumber", params: [] })) ?? undefined);
    if (!Number.isSafeInteger(height)) throw new Error("its answer is not a number");
    return height;
  },
  starter: async (chain, template) => (await import("./starter.js")).starter(chain, template),
  adaptSources: replaceAddresses,
  sourceSettings(source, isTemplate) {
    const options = pick(valueAt(source, "options"), "abi", "address");
    return {
      ...(isTemplate && pick(source, "wholeBlock")),
      kind: "ethereum/Runtime",
      ...(Object.keys(options).length > 0 && { options }),
    };
  },
  // An artifact also holds its compiler's paths and settings, so only the ABI is taken.
  publishedFiles: (chain) => new Map(assetsOf([chain]).map(({ file, abi }) => [file, JSON.stringify(abi)])),
  async testing() {
    const [{ EvmChain }, { TestChain }] = await Promise.all([
      import("./testing/real-chain.js"),
      import("./testing/test-chain.js"),
    ]);
    return {
      connect: (manifest, logger) => new EvmChain(manifest, logger),
      createTestChain: (options) => new TestChain(options),
    };
  },
};
