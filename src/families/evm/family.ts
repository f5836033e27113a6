import type { ChainFamily } from "../../chain/family.js";
import type { EvmManifest } from "./manifest/types.js";

export const family: ChainFamily<EvmManifest> = {
  manifest: async () => (await import("./manifest/rules.js")).rules,
  runtime: async () => (await import("./runtime/runtime.js")).runtime,
  tooling: async () => (await import("./tooling/tooling.js")).tooling,
};
