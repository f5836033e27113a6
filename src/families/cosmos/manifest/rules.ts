import type { ManifestRules, WrittenHandler } from "../../../chain/manifest.js";
import { check } from "../../../project/checking/check.js";
import { readBlockFilter } from "../../../project/checking/schedule.js";
import type { Manifest } from "../../../project/reading/data.js";
import { CosmosDatasourceKind, CosmosHandlerKind } from "../public.js";
import { readChainTypes } from "./chain-types.js";
import { filterShapes, type NetworkKeys, shape, type WrittenMessageFilter } from "./shape.js";
import { readSourceArgs, sortedByKey } from "./source-args.js";
import type { CosmosHandler, CosmosManifest, MessageFilter } from "./types.js";

export const rules: ManifestRules<CosmosManifest, object, NetworkKeys> = {
  shape,
  scriptExports: {
    CosmosDatasourceKind,
    CosmosHandlerKind,
    // Their names before version 3 of SubQuery's types.
    SubqlCosmosDatasourceKind: CosmosDatasourceKind,
    SubqlCosmosHandlerKind: CosmosHandlerKind,
  },
  readNetwork: async ({ chaintypes = {}, txSearch = true }, manifest) => ({
    chainTypes: await readChainTypes(chaintypes, manifest),
    txSearch,
  }),
  async readSource({ manifest, common, handlers: written }) {
    const handlers: CosmosHandler[] = [];
    for (const handler of written) handlers.push(await readHandler(handler, manifest));
    return { ...common, handlers };
  },
  readSourceArgs,
  fingerprint: ({ handlers }) => ({
    handlers: handlers.map(({ key: _, name, kind, ...filter }) => `${name} (${kind} ${JSON.stringify(filter)})`),
    decoding: [],
  }),
};

async function readHandler(written: WrittenHandler, manifest: Manifest): Promise<CosmosHandler> {
  const { key, name, hasFilter } = written;
  const path = [...written.path, "filter"];
  switch (written.kind) {
    case "cosmos/TransactionHandler": {
      const { includeFailedTx } = hasFilter ? check(filterShapes[written.kind], manifest, path) : {};
      return { key, name, kind: "transaction", ...(includeFailedTx && { includeFailedTx }) };
    }
    case "cosmos/MessageHandler": {
      const filter = hasFilter && check(filterShapes[written.kind], manifest, path);
      return { key, name, kind: "message", ...(filter && { message: messageFilterOf(filter) }) };
    }
    case "cosmos/EventHandler": {
      if (!hasFilter) return { key, name, kind: "event" };
      const { type, attributes, messageFilter } = check(filterShapes[written.kind], manifest, path);
      return {
        key,
        name,
        kind: "event",
        type,
        ...(attributes && { attributes: sortedByKey(attributes) }),
        ...(messageFilter && { message: messageFilterOf(messageFilter) }),
      };
    }
    default: {
      const filter = hasFilter ? check(filterShapes["cosmos/BlockHandler"], manifest, path) : {};
      return { key, name, ...(await readBlockFilter(filter, manifest, path)) };
    }
  }
}

function messageFilterOf({ type, includeFailedTx, values, contractCall }: WrittenMessageFilter): MessageFilter {
  return {
    type,
    ...(includeFailedTx && { includeFailedTx }),
    ...(values && { values: sortedByKey(values) }),
    ...(contractCall && { contractCall }),
  };
}
