import type { ChainBlock } from "../../sync/types.js";
import type { Cache, DynamicDatasourceCreator } from "../arguments.js";
import type { MappingOptions } from "../types.js";
import { createClient } from "./client.js";
import type { Globals } from "./install.js";
import { createApi, createUnsafeApi } from "./providers.js";

/** How the providers and the client reach the chain. */
export interface ChainAccess extends Pick<MappingOptions, "chain" | "logger"> {
  chainId: string;
  /** The block being handled. */
  block(): ChainBlock;
}

/** The globals of one load of the handlers. Those that need a large library are made when first read. */
export function createGlobals(
  { manifest: { chainId }, store, chain, logger }: MappingOptions,
  block: () => ChainBlock,
  createDynamicDatasource: DynamicDatasourceCreator,
): Globals {
  const access: ChainAccess = { chainId, chain, logger, block };
  const made: Partial<Globals> = {};
  return {
    store,
    logger,
    chainId,
    cache: createCache(),
    createDynamicDatasource,
    get api() {
      made.api ??= createApi(access);
      return made.api;
    },
    get unsafeApi() {
      made.unsafeApi ??= createUnsafeApi(access);
      return made.unsafeApi;
    },
    get client() {
      made.client ??= createClient(access);
      return made.client;
    },
  };
}

function createCache(): Cache<Record<string, unknown>> {
  const values = new Map<string, unknown>();
  return {
    get: async (key) => values.get(String(key)),
    set: async (key, value) => void values.set(String(key), value),
  };
}
