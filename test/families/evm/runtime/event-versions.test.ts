import { parseAbi, toEventSelector } from "viem";
import { expect, test } from "vitest";
import { Contract } from "../../../../src/families/evm/runtime/abi/contract.js";
import { onLog, setUp } from "../../../mapping/support.js";
import { TOKEN, word } from "../../../support/chain.js";

const abi = parseAbi([
  "event Paid(uint8 indexed a, uint8 b)",
  "event Paid(uint8 a, uint8 indexed b)",
  "event Paid(uint8 indexed a, uint8 indexed b)",
]);
const PAID = toEventSelector(abi[0]);

test("each handler decodes by the version that its source's filters name", async () => {
  const seen = [];
  const names = ["second", "both", "any"];
  const { run } = setUp({
    sources: [
      {
        abi,
        handlers: [
          { ...onLog("second", [PAID]), version: [1] },
          { ...onLog("both", [PAID]), version: [0, 1] },
          onLog("any", [PAID]),
        ],
      },
    ],
    handlers: Object.fromEntries(names.map((name) => [name, ({ args }) => seen.push(`${name} ${args.a} ${args.b}`)])),
    contents: () => [
      {
        logs: [
          { address: TOKEN, topics: [PAID, word(2)], data: word(1) },
          { address: TOKEN, topics: [PAID, word(3), word(4)], data: "0x" },
        ],
      },
    ],
  });
  await run(1);
  expect(seen).toEqual(["second 1 2", "any 1 2", "both 3 4", "any 3 4"]);
});

test("versions that nothing chooses between are not guessed at", () => {
  expect(new Contract(abi).decodeLog([PAID, word(2)], word(1))).toBeUndefined();
});

test("a fixed-point value is exact decimal text", () => {
  const inputs = [
    { name: "rate", type: "fixed168x10" },
    { name: "small", type: "ufixed8x1" },
  ];
  const topic = toEventSelector("Rate(fixed168x10,ufixed8x1)");
  const data = word(BigInt.asUintN(256, -(10n ** 30n) - 5n)) + word(255).slice(2);
  const { decoder, raw } = new Contract([{ type: "event", name: "Rate", inputs }]).decodeLog([topic], data);
  expect(decoder.params(raw)).toEqual({ rate: "-100000000000000000000.0000000005", small: "25.5" });
});
