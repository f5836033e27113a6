// Runs the handlers on made-up events, with no endpoint and no database: `npm install`, then `npm test`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestIndexer } from "chainloom/testing";

const [weth, usdc, pair, trader] = ["a", "b", "c", "d"].map((digit) => `0x${digit.repeat(40)}`);

test("a new pair's swaps make a candle", async () => {
  const indexer = await createTestIndexer();
  const chain = indexer.chain("__chainid__");
  chain.mockCall({ address: weth, function: "symbol", returns: "WETH" });
  chain.mockCall({ address: weth, function: "decimals", returns: 18 });
  chain.mockCall({ address: usdc, function: "symbol", reverts: "no symbol" });
  chain.mockCall({ address: usdc, function: "decimals", returns: 6 });
  await chain.log({ event: "PairCreated", params: [weth, usdc, pair, 1n] }, { timestamp: 3600 });

  const swap = (reserves, amounts) =>
    chain.transaction({
      logs: [
        { address: pair, event: "Sync", params: reserves },
        { address: pair, event: "Swap", params: [trader, ...amounts, trader] },
      ],
    });
  await swap([10n ** 19n, 20_000_000_000n], [10n ** 18n, 0n, 0n, 2_200_000_000n]);
  await swap([8n * 10n ** 18n, 25_000_500_000n], [0n, 5_000_500_000n, 2n * 10n ** 18n, 0n]);

  const { open, high, low, close, volume0, volume1 } = await indexer.store.get(
    "Candle",
    `${chain.chainId}-${pair}-3600`,
  );
  assert.deepEqual([open, high, low, close].map(String), ["2000", "3125.0625", "2000", "3125.0625"]);
  assert.deepEqual([volume0, volume1].map(String), ["3", "7200.5"]);
  assert.equal((await indexer.store.get("Token", `${chain.chainId}-${usdc}`)).symbol, null);
});
