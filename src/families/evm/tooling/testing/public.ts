// The family's part of `chainloom/testing`.

export type * from "./specs.js";
export type { TestChain } from "./test-chain.js";
