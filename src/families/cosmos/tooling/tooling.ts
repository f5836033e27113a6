import type { FamilyTooling, NewChain, Starter } from "../../../chain/tooling.js";
import { ChainloomError } from "../../../common/errors.js";
import { entriesOf, fileAt, valueAt } from "../../../project/reading/data.js";
import { pick } from "../../../tooling/config/sources.js";
import type { CosmosManifest } from "../manifest/types.js";
import { CosmosDatasourceKind, CosmosHandlerKind } from "../public.js";
import { dialect } from "../sync/dialect.js";
import { findChain } from "./known-chains.js";

const PACKET_HANDLERS = { send_packet: "handleSend", recv_packet: "handleReceipt" };

async function starter({ address, startBlock }: NewChain, template: string): Promise<Starter> {
  if (address)
    throw new ChainloomError("bad-setting", "The sources of Cosmos chains have no address. Leave out --address.");
  if (template === "empty") return { dataSources: [], comments: [], notes: [] };
  const handlers = Object.entries(PACKET_HANDLERS).map(([type, handler]) => ({
    kind: CosmosHandlerKind.Event,
    handler,
    filter: { type },
  }));
  return {
    dataSources: [
      {
        kind: CosmosDatasourceKind.Runtime,
        startBlock: startBlock ?? 1,
        mapping: { file: "./dist/index.js", handlers },
      },
    ],
    comments: startBlock
      ? []
      : [[["dataSources", 0, "startBlock"], "Most nodes keep only recent blocks. Raise this to one that yours has."]],
    notes: [],
  };
}

export const tooling: FamilyTooling<CosmosManifest> = {
  codegen: {
    generate: async (chains) => (await import("./codegen/generate.js")).generate(chains),
    folders: ["proto-interfaces", "cosmwasm-interfaces", "cosmwasm-interface-wrappers"],
    globals: { subquery: ["api", "registry"], own: ["unsafeApi"] },
  },
  entryPoint: "chainloom/cosmos",
  libraries: [],
  buildsDespiteTypeErrors: true,
  findChain: async (nameOrId) => findChain(nameOrId),
  askChainId: async (url) => (await import("../../../rpc/chain-id.js")).askChainId(url, dialect),
  askHeight: async (url) => (await import("../../../rpc/chain-id.js")).askHeadHeight(url, dialect),
  starter,
  sourceSettings: () => ({ kind: CosmosDatasourceKind.Runtime }),
  networkSettings(manifest, name) {
    const network = valueAt(manifest.data, "network");
    const chainTypes = entriesOf(valueAt(network, "chaintypes")).map(([key, entry]) => [
      key,
      { file: name(fileAt(manifest, ["network", "chaintypes", key, "file"])), ...pick(entry, "messages") },
    ]);
    return {
      ...(chainTypes.length > 0 && { chaintypes: Object.fromEntries(chainTypes) }),
      ...pick(network, "txSearch"),
    };
  },
  publishedFiles: ({ network }) => new Map(network?.chainTypes.map(({ file, text }) => [file, text])),
  async testing() {
    const [{ connect }, { CosmosTestChain }] = await Promise.all([
      import("./testing/real-chain.js"),
      import("./testing/test-chain.js"),
    ]);
    return { connect, createTestChain: (options) => new CosmosTestChain(options) };
  },
};
