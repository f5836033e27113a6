// The example project's handler, tested the way a user would.
import { createTestIndexer } from "chainloom/testing";
import { beforeEach, expect, test } from "vitest";

const ALICE = "0x00000000000000000000000000000000000a11ce";
const BOB = "0x0000000000000000000000000000000000000b0b";

let indexer: Awaited<ReturnType<typeof createTestIndexer>>;

beforeEach(async () => {
  indexer = await createTestIndexer();
  for (const chainId of [1, 137]) {
    indexer.chain(chainId).mockCall({ function: "symbol", returns: "USDC" });
    indexer.chain(chainId).mockCall({ function: "decimals", returns: 6 });
  }
});

test("a transfer is saved with its token and its time", async () => {
  const transfer = { event: "Transfer", params: { from: ALICE, to: BOB, value: 5n } };
  await indexer.chain(1).log(transfer, { number: 22_000_000, timestamp: 1_750_000_000 });

  const saved = await indexer.store.get("Transfer", "1-22000000-0-0");
  expect(saved).toMatchObject({
    network: "ethereum",
    fromId: ALICE,
    value: 5n,
    timestamp: new Date(1_750_000_000_000),
  });
  expect(await indexer.store.get("Token", saved.tokenId)).toMatchObject({ symbol: "USDC", decimals: 6 });
});

test("both chains add to one holder", async () => {
  await indexer.chain(1).log({ event: "Transfer", params: { from: ALICE, to: BOB, value: 5n } });
  await indexer.chain(137).log({ event: "Transfer", params: { from: BOB, to: ALICE, value: 2n } });

  expect(await indexer.store.get("Holder", BOB)).toMatchObject({ totalReceived: 5n, totalSent: 2n, transferCount: 2 });
});
