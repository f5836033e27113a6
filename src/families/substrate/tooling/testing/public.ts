// The family's part of `chainloom/testing`.

export type * from "./specs.js";
export type { SubstrateTestChain } from "./test-chain.js";
