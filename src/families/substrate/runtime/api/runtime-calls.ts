// `api.call`: the runtime's APIs, as its metadata describes them, or else as polkadot.js and the chain types do.

import type { DefinitionCall, DefinitionsCall } from "@polkadot/types/types";
import { crypto, definitions, getSpecRuntime, util } from "../../polkadot.js";
import { THIS_BLOCK, toHex } from "../../protocol.js";
import type { Decoder } from "../decoder.js";
import { type Method, mapSections, type PinnedChain, type Sections } from "./sections.js";

type RuntimeCall = Pick<DefinitionCall, "params" | "type"> & { name: string };

function describedCalls({ registry }: Decoder): [api: string, method: string, Omit<RuntimeCall, "name">][] {
  return registry.metadata.apis.flatMap((api) =>
    api.methods.map(({ name, inputs, output }): [string, string, Omit<RuntimeCall, "name">] => {
      const params = inputs.map((input) => ({
        name: input.name.toString(),
        type: registry.createLookupType(input.type),
      }));
      return [api.name.toString(), name.toString(), { params, type: registry.createLookupType(output) }];
    }),
  );
}

function knownCalls({ registry, description: { chain, version } }: Decoder): ReturnType<typeof describedCalls> {
  const offered = new Map(version.apis);
  const known = Object.values(definitions).map((each) => (each as { runtime?: DefinitionsCall }).runtime ?? {});
  return [...known, getSpecRuntime(registry, chain, version.specName)]
    .flatMap(Object.entries<DefinitionsCall[string]>)
    .flatMap(([api, versions]) => {
      const methods = versions.find((each) => each.version === offered.get(crypto.blake2AsHex(api, 64)))?.methods ?? {};
      return Object.entries(methods).map(([method, call]): [string, string, DefinitionCall] => [api, method, call]);
    });
}

export function createRuntimeCalls(decoder: Decoder, chain: PinnedChain): Sections<Method> {
  const { registry } = decoder;
  const calls: Sections<RuntimeCall> = {};
  for (const [api, method, call] of registry.metadata.apis.length > 0 ? describedCalls(decoder) : knownCalls(decoder)) {
    calls[util.stringCamelCase(api)] ??= {};
    calls[util.stringCamelCase(api)][util.stringCamelCase(method)] = { ...call, name: `${api}_${method}` };
  }
  return mapSections(calls, (meta) => {
    const { name, params, type } = meta;
    const call: Method = async (...args) => {
      if (args.length !== params.length)
        throw new Error(`${name} takes ${params.length} arguments, and was given ${args.length}.`);
      const input = Buffer.concat(args.map((arg, at) => registry.createTypeUnsafe(params[at].type, [arg]).toU8a()));
      const output = await chain.request<string>("state_call", [name, toHex(input), THIS_BLOCK]);
      return registry.createTypeUnsafe(type, [util.hexToU8a(output)]);
    };
    return Object.assign(call, { meta });
  });
}
