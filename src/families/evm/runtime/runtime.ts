// Start here. `BlockWalk` has the order of calls, `views/` the handlers' arguments, and `globals/` the contract calls.

import type { BlockAccess } from "../../../chain/blocks.js";
import type { ChainRuntime, FamilyRuntime, RuntimeContext } from "../../../chain/runtime.js";
import { toQuantity } from "../../../common/quantity.js";
import { sourcesOf } from "../../../project/manifest.js";
import type { SegmentAhead } from "../../../sync/types.js";
import type { EvmManifest } from "../manifest/types.js";
import { EvmBlock } from "../sync/block.js";
import type { ChainItem, RpcBlock } from "../sync/types.js";
import { createClient } from "./globals/client.js";
import { createApi, createUnsafeApi } from "./globals/providers.js";
import { Sources } from "./sources.js";
import { BlockTriggers, type TriggerContext } from "./triggers.js";

export const runtime: FamilyRuntime<EvmManifest> = { forChain };

function forChain({
  manifest,
  logger,
  handlers,
  chain,
  work,
  block,
}: RuntimeContext<EvmManifest>): ChainRuntime<EvmManifest> {
  const { chainId, runnerOptions } = manifest;
  const onlyLogs = sourcesOf([manifest]).every((source) => source.handlers.every(({ kind }) => kind === "log"));
  const light = runnerOptions.skipTransactions === true && onlyLogs;
  const readsGroups = manifest.network?.bulk !== undefined;
  const context: TriggerContext = {
    chainId,
    logger,
    work,
    light,
    readsGroups,
    handlerKey: 0,
    reportedTemplates: new Set(),
  };
  return {
    createMatcher() {
      const sources = new Sources(manifest, handlers);
      return {
        add(template, source) {
          const added = sources.addDynamic(template, source);
          if (added) chain.watch(template.name, added.address?.toLowerCase(), source.startBlock);
          return added !== undefined;
        },
        open: (opened, segment) =>
          new BlockTriggers(
            new EvmBlock(opened as BlockAccess<ChainItem>),
            segment as SegmentAhead<ChainItem>,
            sources,
            context,
          ),
      };
    },
    createGlobals() {
      const access = { chainId, chain, logger, block };
      // Each global is made on first use, since it loads a large library.
      const made: Record<string, object> = {};
      return {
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
    },
    async timeAt(height) {
      const header = await chain.request("eth_getBlockByNumber", [toQuantity(height), false]);
      return Number((header as RpcBlock).timestamp);
    },
  };
}
