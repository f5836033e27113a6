import { expect, onTestFinished, test, vi } from "vitest";
import { MissingParts } from "../../src/sync/reader/missing-parts.js";

test.each([
  [true, "rpc-history-pruned"],
  [false, "block-unavailable"],
])("a receipt that stays missing ends the wait only if its block is final (%s)", (final, code) => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const missing = new MissingParts();
  const errorFor = (id: string) => missing.errorFor({ height: 5, hash: "0x05" }, { kind: "receipt", id }, final);
  expect(errorFor("0xaa").code).toBe("block-unavailable");
  vi.advanceTimersByTime(60_000);
  expect(errorFor("0xaa")).toMatchObject({ code, message: expect.stringContaining("receipt of 0xaa in block 5") });
  expect(errorFor("0xbb").code).toBe("block-unavailable");
});
