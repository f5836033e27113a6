// `api.rpc`. Only methods that take a block can be repeated with the same answer, so the others throw.

import type { DefinitionRpc, Registry } from "@polkadot/types/types";
import { getSpecRpc, rpcDefinitions, util } from "../../polkadot.js";
import { THIS_BLOCK } from "../../protocol.js";
import type { Decoder } from "../decoder.js";
import { findBlock, type Method, mapSections, type PinnedChain, type Sections } from "./sections.js";

type Changes = [{ changes: [key: string, value: string | null][] }];

function decodeResult(registry: Registry, type: string, result: unknown): unknown {
  const stored = (value: unknown): unknown =>
    registry.createTypeUnsafe("Option<Raw>", [
      value && registry.createTypeUnsafe("Raw", [util.hexToU8a(String(value))]),
    ]);
  if (type === "StorageData") return stored(result);
  if (type === "Vec<StorageChangeSet>") return (result as Changes)[0].changes.map(([, value]) => stored(value));
  return registry.createTypeUnsafe(type, [result]);
}

export function createRpc({ registry, description }: Decoder, chain: PinnedChain): Sections<Method> {
  const all: Sections<DefinitionRpc> = { ...rpcDefinitions };
  for (const [section, methods] of Object.entries(
    getSpecRpc(registry, description.chain, description.version.specName),
  )) {
    all[section] = { ...all[section], ...methods };
  }

  return mapSections(all, (meta, section, method) => {
    const name = `api.rpc.${section}.${method}`;
    const blockAt = meta.params.findIndex(({ isHistoric }) => isHistoric);

    function refuseLater(height: number): void {
      const current = chain.block?.().height ?? height;
      if (height > current) throw new Error(`${name} can only read block ${current} or an earlier one.`);
    }

    /** Fills in the block, and gives the registry of its runtime. */
    async function pin(params: unknown[]): Promise<Registry> {
      const current = chain.block?.();
      if (blockAt < 0 && current) {
        throw new Error(`${name} takes no block, so its answer would depend on when it is asked. Use unsafeApi.`);
      }
      if (blockAt < 0) return registry;
      if (meta.params[blockAt].type === "BlockNumber") {
        params[blockAt] ??= current?.height ?? null;
        refuseLater(Number(params[blockAt]));
        return registry;
      }
      params[blockAt] ??= THIS_BLOCK;
      if (params[blockAt] === THIS_BLOCK || params[blockAt] === current?.hash) return registry;
      const { block, decoder } = await findBlock(chain, String(params[blockAt]));
      refuseLater(block.height);
      return decoder.registry;
    }

    async function send(args: unknown[]): Promise<[Registry, unknown]> {
      const params: unknown[] = meta.params.map(({ type }, at) =>
        args[at] === undefined || args[at] === null ? null : registry.createTypeUnsafe(type, [args[at]]).toJSON(),
      );
      const decodedBy = await pin(params);
      while (params.at(-1) === null) params.pop();
      return [decodedBy, await chain.request(meta.endpoint ?? `${section}_${method}`, params)];
    }

    const call: Method = async (...args) => {
      const [decodedBy, result] = await send(args);
      return decodeResult(decodedBy, meta.type, result);
    };
    return Object.assign(call, { meta, raw: async (...args: unknown[]) => (await send(args))[1] });
  });
}
