import type { ManifestRules } from "../../../chain/manifest.js";
import { EthereumDatasourceKind, EthereumHandlerKind } from "../public.js";
import { readAbi } from "./abi.js";
import { readNetwork } from "./bulk.js";
import { fingerprint } from "./fingerprint.js";
import { type SourceKeys, shape } from "./shape.js";
import { readSourceArgs } from "./source-args.js";
import { readSource } from "./sources.js";
import type { EvmManifest } from "./types.js";

export const rules: ManifestRules<EvmManifest, SourceKeys> = {
  shape,
  scriptExports: { EthereumDatasourceKind, EthereumHandlerKind },
  readNetwork,
  readAsset: async (file, namedAt) => ({ file, abi: await readAbi(file, namedAt) }),
  readSource,
  readSourceArgs,
  fingerprint,
};
