// `api.rpc`. Only methods that take a block can be repeated with the same answer, so the others throw.

import type { DefinitionRpc, Registry } from "@polkadot/types/types";
import { runtimeIdOf } from "../../items.js";
import { getSpecRpc, rpcDefinitions, util } from "../../polkadot.js";
import { THIS_BLOCK } from "../../protocol.js";
import type { RuntimeVersion } from "../../scale/registry.js";
import type { Decoder } from "../decoder.js";
import { type Method, mapSections, type PinnedChain, type Sections } from "./sections.js";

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

  function refuseLater(name: string, height: number): void {
    const current = chain.block().height;
    if (!(height <= current)) throw new Error(`api.rpc.${name} can only read block ${current} or an earlier one.`);
  }

  /** An earlier block may be of another runtime. */
  async function registryAt(name: string, hash: string): Promise<Registry> {
    if (hash === chain.block().hash) return registry;
    const header = await chain.request<{ number: string; parentHash: string } | null>("chain_getHeader", [hash]);
    const height = Number(header?.number);
    refuseLater(name, height);
    const version = await chain.request<RuntimeVersion>("state_getRuntimeVersion", [
      height > 0 ? header?.parentHash : hash,
    ]);
    return (await chain.decoderOf(runtimeIdOf(version), { height, hash })).registry;
  }

  return mapSections(all, (meta, section, method) => {
    const name = `${section}.${method}`;
    const blockAt = meta.params.findIndex(({ isHistoric }) => isHistoric);
    async function send(args: unknown[]): Promise<[Registry, unknown]> {
      if (blockAt < 0)
        throw new Error(
          `api.rpc.${name} takes no block, so its answer would depend on when it is asked. Use unsafeApi.`,
        );
      const params: unknown[] = meta.params.map(({ type }, at) =>
        args[at] === undefined || args[at] === null ? null : registry.createTypeUnsafe(type, [args[at]]).toJSON(),
      );
      const isHeight = meta.params[blockAt].type === "BlockNumber";
      params[blockAt] ??= isHeight ? chain.block().height : THIS_BLOCK;
      if (isHeight) refuseLater(name, Number(params[blockAt]));
      const decodedBy =
        isHeight || params[blockAt] === THIS_BLOCK ? registry : await registryAt(name, String(params[blockAt]));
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
