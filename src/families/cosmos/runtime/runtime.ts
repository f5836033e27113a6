// Start here. `blocks/items.ts` has the order of calls, `listeners.ts` the filters, and `views.ts` the arguments.

import type { BlockAccess } from "../../../chain/blocks.js";
import type { ChainRuntime, FamilyRuntime, RuntimeContext, Triggers } from "../../../chain/runtime.js";
import { messageOf } from "../../../common/errors.js";
import type { Item } from "../blocks/items.js";
import { messageTypeOf } from "../blocks/model.js";
import type { RpcBlock } from "../blocks/replies.js";
import type { CosmosManifest } from "../manifest/types.js";
import { createApi, createUnsafeApi } from "./api.js";
import { Decoder } from "./decoder.js";
import { Listeners } from "./listeners.js";
import { BlockTriggers, type TriggerContext } from "./triggers.js";

export const runtime: FamilyRuntime<CosmosManifest> = { forChain };

function forChain(given: RuntimeContext<CosmosManifest>): ChainRuntime<CosmosManifest> {
  const { manifest, logger, handlers, chain } = given;
  const reported = new Set<string | undefined>();
  const context: TriggerContext = {
    decoder: new Decoder(),
    handlerKey: 0,
    onUndecoded(item, error) {
      if (reported.has(messageTypeOf(item))) return;
      reported.add(messageTypeOf(item));
      logger.warn(
        `A filter cannot read a message of block ${item.head.header.height}, and leaves out any such. ${messageOf(error)}`,
      );
    },
  };
  let loading: Promise<void> | undefined = context.decoder.load(manifest.network?.chainTypes ?? [], logger).then(() => {
    loading = undefined;
  });
  // The first block reports a failure.
  loading.catch(() => {});

  return {
    createMatcher() {
      const listeners = new Listeners();
      const children = new Set<string>();
      for (const source of manifest.dataSources) listeners.add(handlers.of(source), source.startBlock, source.endBlock);
      const open = (block: BlockAccess): Triggers => new BlockTriggers(block as BlockAccess<Item>, listeners, context);
      return {
        add(template, { args, startBlock }) {
          const child = JSON.stringify([
            template.name,
            ...["values", "attributes"].map((part) => Object.entries(args?.[part] ?? {}).sort()),
          ]);
          if (children.has(child)) return false;
          children.add(child);
          listeners.add(handlers.of(template), startBlock, template.endBlock, args);
          chain.watch(template.name, undefined, startBlock);
          return true;
        },
        open: (block) => (loading ? loading.then(() => open(block)) : open(block)),
      };
    },
    createGlobals() {
      // Each needs all of CosmJS.
      const made: Record<string, object> = {};
      return {
        registry: context.decoder.registry,
        get api() {
          made.api ??= createApi(given, context);
          return made.api;
        },
        get unsafeApi() {
          made.unsafeApi ??= createUnsafeApi(given, context);
          return made.unsafeApi;
        },
      };
    },
    async timeAt(height) {
      const { block } = (await chain.request("block", { height: String(height) })) as RpcBlock;
      return Date.parse(block.header.time) / 1000;
    },
  };
}
