// A chain's endpoints, and its family's sources on them.

import type { DataModel } from "../chain/model.js";
import type { Connection } from "../chain/sync.js";
import { codeOf } from "../common/errors.js";
import type { Logger } from "../common/log.js";
import { loadFamily } from "../families/index.js";
import type { ChainManifest } from "../project/manifest.js";
import { createRpcClient } from "../rpc/client.js";
import { expectRpcError } from "../rpc/error.js";
import type { ChainCheck } from "../rpc/types.js";
import { BLOCK_UNAVAILABLE } from "./errors.js";
import { askWith } from "./head/block-finder.js";
import type { FinalitySettings } from "./head/finality.js";
import type { ChainAccess } from "./head/single-endpoint.js";
import type { SyncOptions } from "./types.js";

export interface ChainConnection extends ChainAccess {
  model: DataModel;
  sources: Connection;
  manifest: ChainManifest;
  options: SyncOptions;
  finality: FinalitySettings;
  logger: Logger;
}

/** Makes no call yet. */
export async function openConnection(
  manifest: ChainManifest,
  options: SyncOptions,
  logger: Logger,
  checkChain?: ChainCheck,
): Promise<ChainConnection> {
  const { family, chainId, endpoints, finalityDepth } = manifest;
  const [model, sync] = await Promise.all([loadFamily(family, "model"), loadFamily(family, "sync")]);
  const rpc = createRpcClient({ chainId, dialect: sync.dialect, endpoints, logger, checkChain });
  const sources = sync.connect(rpc, manifest, logger);
  const finality = { finalityDepth, fallbackDepth: options.blockConfirmations ?? sync.finalityDepth(chainId) };
  return { rpc, headerSource: sources.headers, model, sources, manifest, options, finality, logger };
}

/** Empty if no endpoint has block 0, as on chains that began from a snapshot. */
export async function readGenesisHash(
  { rpc, headerSource }: ChainAccess,
  signal: AbortSignal | undefined,
): Promise<string> {
  try {
    const ask = askWith(rpc, { signal, attempts: 6, throwOn: ["block-not-yet-known", "unknown"] });
    return (await headerSource.byHeight(ask, 0))?.hash ?? "";
  } catch (error) {
    if (codeOf(error) !== BLOCK_UNAVAILABLE) expectRpcError(error);
    return "";
  }
}
