// Backfills that are long and dense enough for rows to be loaded ahead, evicted and updated in place.
import { describe, expect, test } from "vitest";
import { deploy, manifest, startChain } from "../service/support.js";
import { erc20Transfers } from "../support/chain.js";
import { hasPostgres } from "../support/database.js";

const END = 1500;

describe.skipIf(!hasPostgres)("two nodes that share more rows than their caches hold", () => {
  test.each([true, false])("lose no update, with history %s", async (history) => {
    const contents = erc20Transfers({ perBlock: 20, accounts: 20_000 });
    const chains = await Promise.all(
      [1, 2].map((id) => startChain({ chainId: id, seed: id, head: END + 9, contents })),
    );
    const app = await deploy(
      Object.fromEntries(
        chains.map((chain) => [`${chain.chainId}.yaml`, manifest({ ...chain, sources: [{ endBlock: END }] })]),
      ),
    );
    const flags = ["--multi-chain", "--store-cache-size=1", `--historical=${history ? "timestamp" : false}`];
    const nodes = chains.map(({ chainId }) => app.node("-f", `${chainId}.yaml`, ...flags));
    for (const { status, output } of await Promise.all(nodes.map((node) => node.ended())))
      expect(status, output).toBe(0);

    const expected = new Map();
    for (const { to, value } of chains.flatMap(({ chain }) => chain.transfers(1, END)))
      expected.set(to, (expected.get(to) ?? 0n) + value);
    const accounts = await app.rows("select lower(id) as id, received from app.accounts");
    expect(new Map(accounts.map(({ id, received }) => [id, BigInt(received)]))).toEqual(expected);
  });
});
