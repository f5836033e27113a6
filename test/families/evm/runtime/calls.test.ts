import { Contract, providers } from "ethers";
import { encodeErrorResult, encodeFunctionResult, multicall3Abi, parseAbi } from "viem";
import { describe, expect, onTestFinished, test } from "vitest";
import { onBlock, setUp } from "../../../mapping/support.js";
import { accountAddress, TOKEN, word } from "../../../support/chain.js";

const ALICE = accountAddress(1);
const SIGNATURES = ["function balanceOf(address) view returns (uint256)", "error Paused(uint256 until)"] as const;
const abi = parseAbi([...SIGNATURES, "error Error(string)"]);
const BALANCE_INPUT = `0x70a08231${word(ALICE).slice(2)}`;

/** Runs `use` in a handler of block 7, where every request gets `answer`. */
async function inHandler(use, answer: () => unknown = () => word(42)) {
  const requests = [];
  let result: unknown;
  const { run, warnings } = setUp({
    sources: [{ handlers: [onBlock("handle")] }],
    handlers: {
      async handle() {
        result = await use(globalThis).catch((error) => error);
      },
    },
    async request(method, params, block) {
      requests.push({ method, params, pinnedTo: block?.height });
      return answer();
    },
  });
  await run(7);
  return { result, requests, warnings };
}

const reverting = (rpcData) => () =>
  Promise.reject(Object.assign(new Error("execution reverted"), { meaning: "execution-failed", rpcData }));
const REASON = encodeErrorResult({ abi, errorName: "Error", args: ["not now"] });
const PAUSED = encodeErrorResult({ abi, errorName: "Paused", args: [9n] });

describe("api", () => {
  const balance = ({ api }) => new Contract(TOKEN, SIGNATURES, api).balanceOf(ALICE);

  test("is a provider to ethers, and its calls are pinned to the block", async () => {
    const { result, requests } = await inHandler(async (scope) => [
      providers.Provider.isProvider(scope.api),
      `${await balance(scope)}`,
    ]);
    expect(result).toEqual([true, "42"]);
    expect(requests).toEqual([{ method: "eth_call", params: [{ to: TOKEN, data: BALANCE_INPUT }], pinnedTo: 7 }]);
  });

  test("reads accounts, and ignores a block tag with one warning", async () => {
    const { result, requests, warnings } = await inHandler(async ({ api }) => [
      (await api.getBalance(ALICE, 3)).toNumber(),
      await api.getTransactionCount(ALICE, "latest"),
      await api.getStorageAt(TOKEN, 0),
      await api.getNetwork(),
    ]);
    expect(result).toMatchObject([42, 42, word(42), { chainId: 1 }]);
    expect(requests.map(({ params, pinnedTo }) => [...params, pinnedTo])).toEqual([
      [ALICE, 7],
      [ALICE, 7],
      [TOKEN, word(0), 7],
    ]);
    expect(warnings).toHaveLength(1);
  });

  test.each([
    [REASON, { reason: "not now" }],
    [{ originalError: { data: REASON } }, { reason: "not now" }],
    [`Reverted ${PAUSED}`, { errorName: "Paused" }],
    [undefined, { data: "0x" }],
    [word(1), { data: word(1) }],
  ])("a revert with %j is an ethers error", async (rpcData, expected) => {
    const { result } = await inHandler(balance, reverting(rpcData));
    expect(result).toMatchObject({ code: "CALL_EXCEPTION", ...expected });
  });

  test("kept from when the bundle loaded, it follows the block", async () => {
    const heights = [];
    const { run } = setUp({
      sources: [{ handlers: [onBlock("handle")] }],
      code: `const kept = api; exports.handle = () => kept.getCode("${TOKEN}");`,
      request: async (_method, _params, block) => heights.push(block.height),
    });
    await run(7);
    await run(8);
    expect(heights).toEqual([7, 8]);
  });

  test("refuses what is not pinned", async () => {
    const { result, requests } = await inHandler(({ api }) => api.getBlockNumber());
    expect(result.message).toMatch(/getBlockNumber is not supported/);
    expect(requests).toEqual([]);
  });
});

describe("unsafeApi", () => {
  test("sends anything, unpinned", async () => {
    const { result, requests } = await inHandler(async ({ unsafeApi }) => [
      await unsafeApi.send("debug_any", [1]),
      await unsafeApi.getBlockNumber(),
    ]);
    expect(result).toEqual([word(42), 42]);
    expect(requests).toEqual([
      { method: "debug_any", params: [1] },
      { method: "eth_blockNumber", params: [] },
    ]);
  });

  test("gives a revert's reason", async () => {
    const { result } = await inHandler(
      ({ unsafeApi }) => new Contract(TOKEN, SIGNATURES, unsafeApi).balanceOf(ALICE),
      reverting(REASON),
    );
    expect(result).toMatchObject({ code: "CALL_EXCEPTION", reason: "not now" });
  });
});

describe("client", () => {
  const balance =
    (options = {}) =>
    ({ client }) =>
      client.readContract({ address: TOKEN, abi, functionName: "balanceOf", args: [ALICE], ...options });

  test("reads at the block, which is its latest", async () => {
    const { result, requests } = await inHandler(async (scope) => [
      await balance()(scope),
      await scope.client.getBlockNumber(),
    ]);
    expect(result).toEqual([42n, 7n]);
    expect(requests).toEqual([{ method: "eth_call", params: [{ to: TOKEN, data: BALANCE_INPUT }], pinnedTo: 7 }]);
  });

  test("reads earlier blocks, and no later one", async () => {
    expect((await inHandler(balance({ blockNumber: 6n }))).requests[0].params[1]).toBe("0x6");
    for (const options of [{ blockNumber: 8n }, { blockTag: "pending" }]) {
      const { result, requests } = await inHandler(balance(options));
      expect(result.message).toMatch(/block 7 and earlier/);
      expect(requests).toEqual([]);
    }
  });

  test("a revert is a viem error, and is not tried again", async () => {
    const { result, requests } = await inHandler(balance(), reverting(PAUSED));
    expect(result.cause).toMatchObject({
      name: "ContractFunctionRevertedError",
      data: { errorName: "Paused", args: [9n] },
    });
    expect(requests).toHaveLength(1);
  });

  const aggregated = (...result) => encodeFunctionResult({ abi: multicall3Abi, functionName: "aggregate3", result });
  test.each([
    ["is not deployed", () => "0x"],
    ["fails as a whole", reverting(undefined)],
    [
      "runs out of gas",
      () => aggregated({ success: true, returnData: word(42) }, { success: false, returnData: "0x" }),
    ],
  ])("multicall gives what single calls give where Multicall3 %s", async (_, first) => {
    const contracts = [TOKEN, ALICE].map((address) => ({ address, abi, functionName: "balanceOf", args: [ALICE] }));
    const answers = [first];
    const { result } = await inHandler(
      ({ client }) => client.multicall({ contracts, allowFailure: false }),
      () => answers.pop()?.() ?? word(42),
    );
    expect(result).toEqual([42n, 42n]);
  });

  test("does not follow a contract's off-chain lookup", async () => {
    const lookup = encodeErrorResult({
      abi: parseAbi(["error OffchainLookup(address, string[], bytes, bytes4, bytes)"]),
      args: [TOKEN, ["data:application/json,%7B%22data%22%3A%220x01%22%7D"], "0x", "0x12345678", "0x"],
    });
    const { result, requests } = await inHandler(balance(), reverting(lookup));
    expect(result.cause.name).toBe("ContractFunctionRevertedError");
    expect(requests).toHaveLength(1);
  });
});

describe("work that a handler does not await", () => {
  const slowly = (answer) => () => new Promise((resolve) => setTimeout(resolve, 5)).then(answer);
  const supply = () =>
    globalThis.client.readContract({ address: TOKEN, abi, functionName: "balanceOf", args: [ALICE] });
  const runWith = (handle, request) =>
    setUp({ sources: [{ handlers: [onBlock("handle")] }], handlers: { handle }, request }).run(7);

  test("ends with its block, however long its chain of calls", async () => {
    const seen = [];
    const work = async () => seen.push(await supply(), await supply(), await globalThis.api.getCode(TOKEN));
    await runWith(
      () => void work(),
      slowly(() => word(42)),
    );
    expect(seen).toEqual([42n, 42n, word(42)]);
  });

  test("ends before a handler's failure is reported", async () => {
    const seen = [];
    const handle = () => Promise.all([supply().then((value) => seen.push(value)), Promise.reject(new Error("no"))]);
    await expect(
      runWith(
        handle,
        slowly(() => word(42)),
      ),
    ).rejects.toThrow("handle failed");
    expect(seen).toEqual([42n]);
  });

  test("fails its block when it rejects", async () => {
    // The test runner would report the rejection too.
    const listeners = process.listeners("unhandledRejection");
    process.removeAllListeners("unhandledRejection");
    onTestFinished(() => listeners.forEach((listener) => void process.on("unhandledRejection", listener)));
    await expect(runWith(() => void supply(), slowly(reverting(REASON)))).rejects.toThrow(/in block 7.*not now/s);
  });
});
