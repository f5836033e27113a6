import type { Metadata as ParsedMetadata } from "@polkadot/types";
import type { ExtDef } from "@polkadot/types/extrinsic/signedExtensions/types";
import type { ChainProperties } from "@polkadot/types/interfaces";
import type { RegisteredTypes, Registry } from "@polkadot/types/types";
import {
  expandMetadata,
  findUnknownExtensions,
  getSpecAlias,
  getSpecExtensions,
  getSpecHasher,
  getSpecTypes,
  Metadata,
  TypeRegistry,
  util,
} from "../polkadot.js";
import { AccountId } from "./address.js";

/** As `state_getRuntimeVersion` answers. */
export interface RuntimeVersion {
  specName: string;
  specVersion: number;
  apis?: [id: string, version: number][];
}

/** All that an endpoint tells about one runtime. */
export interface RuntimeDescription {
  /** As `system_chain` and `system_properties` answer. */
  chain: string;
  properties: object;
  version: RuntimeVersion;
  metadata: Uint8Array;
}

export interface LoadedRegistry {
  registry: Registry;
  metadata: ParsedMetadata;
}

/** A registry as polkadot.js's own API would set it up for that runtime. */
export function createRegistry(description: RuntimeDescription, chainTypes: RegisteredTypes): LoadedRegistry {
  const { chain, version } = description;
  const registry = new TypeRegistry();
  registry.register({ GenericAccountId: AccountId, GenericAccountId32: AccountId });
  const metadata = new Metadata(registry, description.metadata);
  registry.setChainProperties(registry.createTypeUnsafe<ChainProperties>("ChainProperties", [description.properties]));
  registry.setKnownTypes({ ...chainTypes });
  registry.register(getSpecTypes(registry, chain, version.specName, version.specVersion));
  registry.setHasher(getSpecHasher(registry, chain, version.specName));
  if (chainTypes.typesBundle) registry.knownTypes.typesAlias = getSpecAlias(registry, chain, version.specName);
  const given = getSpecExtensions(registry, chain, version.specName);
  registry.setMetadata(metadata, firstExtensions(metadata), { ...unknownExtensions(metadata), ...given }, true);
  return { registry, metadata };
}

/** polkadot.js's view of the metadata: storage, calls, events, errors and constants, by name. */
export function expand({ registry, metadata }: LoadedRegistry): ReturnType<typeof expandMetadata> {
  // For old metadata it prints that a type of a well-known key is missing, which would break a log of JSON lines.
  const { warn } = console;
  console.warn = () => {};
  try {
    return expandMetadata(registry, metadata);
  } finally {
    console.warn = warn;
  }
}

/** Version 16 lists the extensions of every version together, and signed extrinsics have those of version 0. */
function firstExtensions(metadata: ParsedMetadata): string[] | undefined {
  if (metadata.version < 16) return undefined;
  const { transactionExtensions, transactionExtensionsByVersion } = metadata.asLatest.extrinsic;
  const [used] = transactionExtensionsByVersion.values();
  return used?.map((index) => transactionExtensions[index.toNumber()].identifier.toString());
}

/** polkadot.js takes an extension that it does not know to be empty, and then misreads every signed extrinsic. */
function unknownExtensions(metadata: ParsedMetadata): ExtDef {
  if (metadata.version < 14) return {};
  const { extrinsic, lookup } = metadata.asLatest;
  const extensions: ExtDef = {};
  for (const { identifier, type } of extrinsic.transactionExtensions) {
    const name = identifier.toString();
    const { def } = lookup.getSiType(type);
    const isEmpty = def.isComposite && def.asComposite.fields.length === 0;
    if (isEmpty || findUnknownExtensions([name]).length === 0) continue;
    extensions[name] = { extrinsic: { [util.stringCamelCase(name)]: `Lookup${type}` }, payload: {} };
  }
  return extensions;
}
