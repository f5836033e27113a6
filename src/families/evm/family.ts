import type { ChainFamily } from "../../chain/family.js";
import type { EvmManifest } from "./manifest/types.js";

export const family: ChainFamily<EvmManifest> = {
  manifest: async () => (await import("./manifest/rules.js")).rules,
  model: async () => (await import("./sync/model.js")).model,
  sync: async () => (await import("./sync/sync.js")).sync,
  runtime: async () => (await import("./runtime/runtime.js")).runtime,
  tooling: async () => (await import("./tooling/tooling.js")).tooling,
};
