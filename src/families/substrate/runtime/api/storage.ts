// `api.query`, with the methods and results of polkadot.js's own.

import type { StorageKey } from "@polkadot/types";
import type { StorageEntry } from "@polkadot/types/primitive/types";
import type { Codec, Registry } from "@polkadot/types/types";
import { messageOf } from "../../../../common/errors.js";
import { unwrapStorageSi, util } from "../../polkadot.js";
import { READ_STORAGE, THIS_BLOCK, toHex } from "../../protocol.js";
import type { PinnedChain } from "./sections.js";

/** The most that a node lists in one call. */
const KEYS_PAGE = 1000;

interface Page {
  args: unknown[];
  pageSize: number;
  startKey?: string;
}

export type Query = ((...args: unknown[]) => Promise<Codec>) & { creator: StorageEntry };

export function createQuery(creator: StorageEntry, registry: Registry, chain: PinnedChain): Query {
  const { meta, section, method } = creator;
  const hashers = meta.type.isMap ? meta.type.asMap.hashers.map(({ type }) => type) : [];
  const keyTypes = keyTypesOf(creator, registry);
  const prefix = toHex(creator.keyPrefix());
  const decode = decoderOf(creator, registry);
  const keyOf = (...args: unknown[]): string => toHex(util.compactStripLength(creator(...args))[1]);
  const prefixOf = (...args: unknown[]): string => toHex(creator.keyPrefix(...args));
  const read = async (...key: unknown[]): Promise<Codec> => decode(await chain.request(READ_STORAGE, key));

  async function query(...given: unknown[]): Promise<Codec> {
    const args = given.filter((arg) => arg !== undefined);
    if (args.length !== keyTypes.length) {
      throw new Error(`${section}.${method} takes ${keyTypes.length} arguments, and was given ${args.length}.`);
    }
    return read(
      prefix,
      ...args.map((arg, at) => [hashers[at], toHex(registry.createTypeUnsafe(keyTypes[at], [arg]).toU8a())]),
    );
  }

  async function keysPaged({ args, pageSize, startKey }: Page): Promise<StorageKey[]> {
    const head = prefixOf(...args);
    const keys = await chain.request<string[]>("state_getKeysPaged", [
      head,
      pageSize,
      startKey?.toString() ?? head,
      THIS_BLOCK,
    ]);
    return keys.map((key) => registry.createTypeUnsafe<StorageKey>("StorageKey", [key]).setMeta(meta, section, method));
  }

  async function keys(...args: unknown[]): Promise<StorageKey[]> {
    const all: StorageKey[] = [];
    for (let count = KEYS_PAGE; count === KEYS_PAGE; ) {
      const page = await keysPaged({ args, pageSize: KEYS_PAGE, startKey: all.at(-1)?.toHex() });
      all.push(...page);
      count = page.length;
    }
    return all;
  }

  const withValues = (listed: StorageKey[]): Promise<[StorageKey, Codec][]> =>
    Promise.all(listed.map(async (key): Promise<[StorageKey, Codec]> => [key, await read(key.toHex())]));
  const about =
    (rpcMethod: string, type: string) =>
    async (...args: unknown[]): Promise<Codec> =>
      registry.createTypeUnsafe(type, [await chain.request(rpcMethod, [keyOf(...args), THIS_BLOCK])]);

  return Object.assign(
    query,
    {
      creator,
      meta,
      method,
      section,
      toJSON: creator.toJSON,
      is: (key: StorageKey) => key.section === section && key.method === method,
      key: keyOf,
      keyPrefix: prefixOf,
      hash: about("state_getStorageHash", "Hash"),
      size: about("state_getStorageSize", "u64"),
    },
    meta.type.isMap && {
      keys,
      keysPaged,
      entries: async (...args: unknown[]) => withValues(await keys(...args)),
      entriesPaged: async (page: Page) => withValues(await keysPaged(page)),
      multi: (all: unknown[]) =>
        Promise.all(all.map((args) => (hashers.length > 1 ? query(...(args as unknown[])) : query(args)))),
    },
  );
}

/** Each is a query, or a query and its keys. Several keys come as one list. */
export function queryMulti(calls: (Query | [Query, ...unknown[]])[]): Promise<Codec[]> {
  return Promise.all(
    calls.map((call) => {
      if (!Array.isArray(call)) return call();
      const [query, ...args] = call;
      const { type } = query.creator.meta;
      return type.isMap && type.asMap.hashers.length > 1 && args.length === 1
        ? query(...(args[0] as unknown[]))
        : query(...args);
    }),
  );
}

function keyTypesOf({ meta: { type } }: StorageEntry, registry: Registry): string[] {
  if (!type.isMap) return [];
  const { hashers, key } = type.asMap;
  const keys = hashers.length === 1 ? [key] : [...registry.lookup.getSiType(key).def.asTuple];
  return keys.map((each) => registry.createLookupType(each));
}

/** A key without a value has the item's default, or `None`. A value must account for all of its bytes. */
function decoderOf({ meta, section, method }: StorageEntry, registry: Registry): (value: string | null) => Codec {
  const type = registry.createLookupType(unwrapStorageSi(meta.type));
  const { isOptional } = meta.modifier;
  // The linked maps of early runtimes store each value with its two neighbours' keys.
  const isLinked = registry.lookup.getTypeDef(type).type.includes("Linkage<");
  const fallback = util.u8aConcat(meta.fallback.toU8a(true), new Uint8Array(isLinked ? 2 : 0));
  return (value) => {
    try {
      if (value === null) return registry.createTypeUnsafe(type, [fallback.slice()], { isFallback: true, isOptional });
      const bytes = util.hexToU8a(value);
      const read = registry.createTypeUnsafe(type, [bytes]);
      // Encoding it again costs as much as decoding it, so that is left for values of a doubtful length.
      const decoded =
        read.initialU8aLength === bytes.length ? read : registry.createTypeUnsafe(type, [bytes], { isPedantic: true });
      return isOptional ? registry.createTypeUnsafe(type, [decoded], { isOptional }) : decoded;
    } catch (error) {
      throw new Error(`The value of ${section}.${method} cannot be decoded: ${messageOf(error)}`);
    }
  };
}
