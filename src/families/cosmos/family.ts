import type { ChainFamily } from "../../chain/family.js";
import type { CosmosManifest } from "./manifest/types.js";

export const family: ChainFamily<CosmosManifest> = {
  manifest: async () => (await import("./manifest/rules.js")).rules,
  model: async () => (await import("./blocks/model.js")).model,
  sync: async () => (await import("./sync/sync.js")).sync,
  runtime: async () => (await import("./runtime/runtime.js")).runtime,
  tooling: async () => (await import("./tooling/tooling.js")).tooling,
};
