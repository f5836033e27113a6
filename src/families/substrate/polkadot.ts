// All that the family runs of polkadot.js. The package ships this file as a bundle: the libraries install as 100 MB.

export {
  expandMetadata,
  GenericAccountId,
  getTypeDef,
  Metadata,
  TypeDefInfo,
  TypeRegistry,
} from "@polkadot/types";
export { findUnknownExtensions } from "@polkadot/types/extrinsic/signedExtensions";
export * as definitions from "@polkadot/types/interfaces/definitions";
export { default as rpcDefinitions } from "@polkadot/types/interfaces/jsonrpc";
export { unwrapStorageSi } from "@polkadot/types/util";
export {
  getSpecAlias,
  getSpecExtensions,
  getSpecHasher,
  getSpecRpc,
  getSpecRuntime,
  getSpecTypes,
} from "@polkadot/types-known";
export * as util from "@polkadot/util";
export * as crypto from "@polkadot/util-crypto";
export { from as observableOf } from "rxjs";

export const loadApi = (): Promise<typeof import("@polkadot/api")> => import("@polkadot/api");

/** For made-up blocks. */
export const SAMPLE_METADATA = {
  polkadot: async (): Promise<string> => (await import("@polkadot/types-support/metadata/v14/polkadot-hex")).default,
  kusama: async (): Promise<string> => (await import("@polkadot/types-support/metadata/v14/kusama-hex")).default,
};

// Each copy of polkadot.js lists itself here and warns of the others, but a project's bundle has its own by design.
Reflect.set(globalThis, "__polkadotjs", new Proxy({}, { get: () => [] }));
