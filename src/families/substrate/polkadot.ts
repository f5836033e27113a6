// All that the family runs of polkadot.js. `@polkadot/api` is no part of it, since that installs as 100 MB more.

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

// Each copy of polkadot.js lists itself here and warns of the others, but a project's bundle has its own by design.
Reflect.set(globalThis, "__polkadotjs", new Proxy({}, { get: () => [] }));
