import type { ChainManifest, SourceOf } from "../project/manifest.js";
import type { ManifestRules } from "./manifest.js";
import type { DataModel } from "./model.js";
import type { FamilyRuntime } from "./runtime.js";
import type { FamilySync } from "./sync.js";
import type { FamilyTooling } from "./tooling.js";

/** What a block means on a kind of chain. The parts load on first use, so that a thread loads only what it runs. */
export interface ChainFamily<Manifest extends ChainManifest = ChainManifest> {
  manifest(): Promise<ManifestRules<Manifest>>;
  /** What blocks and filters mean, on both threads. */
  model(): Promise<DataModel<SourceOf<Manifest>>>;
  /** The sources of chain data, on the thread that does RPC. */
  sync(): Promise<FamilySync<Manifest>>;
  runtime(): Promise<FamilyRuntime<Manifest>>;
  tooling(): Promise<FamilyTooling<Manifest>>;
}
