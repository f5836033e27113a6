// The `api` global, which is polkadot.js's `api.at(block)`. It is built here, once for each runtime, because
// polkadot.js's own takes a connection, and many times longer for a read.

import type { Codec } from "@polkadot/types/types";
import { lazyRequire } from "../../../../common/lazy-require.js";
import { util } from "../../polkadot.js";
import { expand } from "../../scale/registry.js";
import type { Decoder } from "../decoder.js";
import { once } from "../lazy.js";
import { createRpc } from "./rpc.js";
import { createRuntimeCalls } from "./runtime-calls.js";
import { type Method, mapSections, type PinnedChain } from "./sections.js";
import { createQuery, queryMulti } from "./storage.js";

const loadRxjs = lazyRequire<typeof import("rxjs")>("rxjs");

type Members = Record<string, () => unknown>;

const NAMES = [
  "query",
  "queryMulti",
  "consts",
  "errors",
  "events",
  "tx",
  "call",
  "rpc",
  "rx",
  "registry",
  "runtimeVersion",
  "findCall",
  "findError",
] as const;

function observed(method: Method): unknown {
  return (...args: unknown[]) => loadRxjs().from(method(...args));
}

function membersOf(decoder: Decoder, chain: PinnedChain): Record<(typeof NAMES)[number], () => unknown> {
  const { registry, loaded, description } = decoder;
  const expanded = once(() => expand(loaded));
  const query = once(() => mapSections(expanded().query, (creator) => createQuery(creator, registry, chain)));
  const call = once(() => createRuntimeCalls(decoder, chain));
  const extrinsicOf = (value: unknown): Codec => registry.createTypeUnsafe("Extrinsic", [value]);
  const tx = once(() => {
    const calls = mapSections(expanded().tx, (create) =>
      Object.assign((...args: unknown[]) => extrinsicOf(create(...args)), create),
    );
    return Object.defineProperties(extrinsicOf, Object.getOwnPropertyDescriptors(calls));
  });
  return {
    query,
    queryMulti: () => queryMulti,
    consts: () => expanded().consts,
    errors: () => expanded().errors,
    events: () => expanded().events,
    tx,
    call,
    rpc: once(() => createRpc(decoder, chain)),
    rx: once(() => ({ query: mapSections(query(), observed), call: mapSections(call(), observed) })),
    registry: () => registry,
    runtimeVersion: once(() => registry.createTypeUnsafe("RuntimeVersion", [description.version])),
    findCall: () => (index: Uint8Array | string) => registry.findMetaCall(util.u8aToU8a(index)),
    findError: () => (index: Uint8Array | string) => registry.findMetaError(util.u8aToU8a(index)),
  };
}

/** One object for all blocks, so that a handler can keep it. */
export function createApi(current: () => Decoder, chain: PinnedChain): object {
  const byRuntime = new WeakMap<Decoder, Members>();
  const members = (): Members => {
    const decoder = current();
    const known = byRuntime.get(decoder) ?? membersOf(decoder, chain);
    byRuntime.set(decoder, known);
    return known;
  };
  const api = {};
  for (const name of NAMES) Object.defineProperty(api, name, { enumerable: true, get: () => members()[name]() });
  return api;
}
