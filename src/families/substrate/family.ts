import type { ChainFamily } from "../../chain/family.js";
import type { SubstrateManifest } from "./manifest/types.js";

export const family: ChainFamily<SubstrateManifest> = {
  manifest: async () => (await import("./manifest/rules.js")).rules,
  model: async () => (await import("./model.js")).model,
  sync: async () => (await import("./sync/sync.js")).sync,
  runtime: async () => (await import("./runtime/runtime.js")).runtime,
  tooling: async () => (await import("./tooling/tooling.js")).tooling,
};
