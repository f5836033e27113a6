import type { Logger } from "../../common/log.js";
import type { ChainManifest } from "../../project/manifest.js";
import type { Model } from "../../project/model.js";
import type { HistoryMode } from "../types.js";
import type { UserFiles } from "./user-files.js";

/** What a project asks of its schema. */
export interface SchemaRequest {
  schema: string;
  model: Model;
  /** For a new schema. One that exists keeps its own. */
  history: HistoryMode;
  multiChain: boolean;
  /** A chain whose endpoints have not answered yet has no genesis hash. */
  chains: { manifest: ChainManifest; genesisHash?: string; metadata?: Record<string, string> }[];
  /** With the time, in Unix ms, at which the newest of them was saved or removed. */
  files?: { texts: UserFiles; savedAt: number };
  /** The schema is the dev command's, and is wiped now. */
  development?: boolean;
  /** A running node has read the project again, so nothing may be wiped for it. */
  reloaded?: boolean;
  logger?: Logger;
}
