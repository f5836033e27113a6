import { expect, test } from "vitest";
import { findChain } from "../../../../src/families/evm/tooling/known-chains.js";

test("no public endpoint is offered for HyperEVM, whose own ignores the block of a call", async () => {
  expect(await findChain("hyperevm")).toEqual({ chainId: "999", label: "hyper-evm" });
  expect((await findChain("base"))?.publicEndpoint).toMatch(/^https:/);
});
