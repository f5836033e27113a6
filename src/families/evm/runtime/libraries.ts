// These libraries load on first use, since most projects never need them, and synchronously, since getters do.

import { lazyRequire } from "../../../common/lazy-require.js";

export const loadEthers = lazyRequire<typeof import("ethers")>("ethers");
export const loadViem = lazyRequire<typeof import("viem")>("viem");
export const loadViemUtils = lazyRequire<typeof import("viem/utils")>("viem/utils");
