// Libraries that most projects never need. They load on first use, and synchronously, since getters ask for them.

import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

function onFirstUse<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => {
    library ??= require(name) as Library;
    return library;
  };
}

export const loadEthers = onFirstUse<typeof import("ethers")>("ethers");
export const loadViem = onFirstUse<typeof import("viem")>("viem");
export const loadViemUtils = onFirstUse<typeof import("viem/utils")>("viem/utils");
export const loadCroner = onFirstUse<typeof import("croner")>("croner");
