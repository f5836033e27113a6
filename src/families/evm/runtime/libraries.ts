// Most projects never need these, and getters ask for them.

import { lazyRequire } from "../../../common/lazy-require.js";

export const loadEthers = lazyRequire<typeof import("ethers")>("ethers");
export const loadViem = lazyRequire<typeof import("viem")>("viem");
export const loadViemUtils = lazyRequire<typeof import("viem/utils")>("viem/utils");
