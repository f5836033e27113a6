import type { ChainManifest } from "../project/manifest.js";
import type { ManifestRules } from "./manifest.js";
import type { FamilyRuntime } from "./runtime.js";
import type { FamilyTooling } from "./tooling.js";

/** What a block means on a kind of chain. The parts load on first use, so that a thread loads only what it runs. */
export interface ChainFamily<Manifest extends ChainManifest = ChainManifest> {
  manifest(): Promise<ManifestRules<Manifest>>;
  runtime(): Promise<FamilyRuntime<Manifest>>;
  tooling(): Promise<FamilyTooling<Manifest>>;
}
