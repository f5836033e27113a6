// All that the family runs of polkadot.js. `@polkadot/api` is no part of it, since that installs as 100 MB more.
// These are the CommonJS builds: importing the ES modules takes twice as long, and 150 MB more.

import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

const types: typeof import("@polkadot/types") = require("@polkadot/types");
export const { expandMetadata, GenericAccountId, getTypeDef, Metadata, TypeDefInfo, TypeRegistry } = types;

const extensions: typeof import("@polkadot/types/extrinsic/signedExtensions") = require("@polkadot/types/extrinsic/signedExtensions");
export const { findUnknownExtensions } = extensions;

const typesUtil: typeof import("@polkadot/types/util") = require("@polkadot/types/util");
export const { unwrapStorageSi } = typesUtil;

const known: typeof import("@polkadot/types-known") = require("@polkadot/types-known");
export const { getSpecAlias, getSpecExtensions, getSpecHasher, getSpecRpc, getSpecRuntime, getSpecTypes } = known;

export const definitions: typeof import("@polkadot/types/interfaces/definitions") = require("@polkadot/types/interfaces/definitions");
export const rpcDefinitions: typeof import("@polkadot/types/interfaces/jsonrpc").default =
  require("@polkadot/types/interfaces/jsonrpc").default;
export const util: typeof import("@polkadot/util") = require("@polkadot/util");
export const crypto: typeof import("@polkadot/util-crypto") = require("@polkadot/util-crypto");

// Each copy of polkadot.js lists itself here and warns of the others, but a project's bundle has its own by design.
Reflect.set(globalThis, "__polkadotjs", new Proxy({}, { get: () => [] }));
