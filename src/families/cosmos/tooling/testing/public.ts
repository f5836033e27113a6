// The family's part of `chainloom/testing`.

export type * from "./specs.js";
export type { CosmosTestChain } from "./test-chain.js";
