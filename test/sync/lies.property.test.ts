import { expect, test } from "vitest";
import type { RpcLog } from "../../src/families/evm/sync/types.js";
import { seedsOf } from "../contract/kit.js";
import { accountAddress, type BlockContents, erc20Transfers, seededRandom, TOKEN } from "../support/chain.js";
import { canonicalLogs, follow, startNode } from "./harness.js";

/** `SEEDS=1-500` runs more of them. */
const seeds = seedsOf(8);

test.for(seeds)("seed %i: an endpoint that leaves logs out loses none of them", async (seed) => {
  const random = seededRandom(seed, 0x11e5);
  const pick = <Item>(...items: Item[]) => items[Math.floor(random() * items.length)];
  const [finality, realBlooms, own] = [pick(0, 2, 12, 40), pick(true, false), erc20Transfers({ perBlock: 1 })];
  const density = pick(0.3, 0.6, 1);
  const contents: BlockContents = (height, context) => [
    ...(context.random() < density ? own(height, context) : []),
    { logs: [{ address: accountAddress(7), topics: [] }] },
  ];
  const { chain, server } = await startNode(
    { seed, head: 900, finality, realBlooms, contents },
    { maxRange: pick(7, 150, 1000) },
  );

  const holeFrom = 1 + Math.floor(random() * 600);
  const [holeTo, lag, emptyAnswer] = [holeFrom + pick(80, 200), pick(40, 300), pick(1, 2, 3)];
  const firstAsked = new Map<string, number>();
  let ranges = 0;
  const keeping = (logs: RpcLog[], isKept: (height: number) => boolean) =>
    logs.filter((log) => isKept(Number(log.blockNumber)));
  const lies: Record<string, (logs: RpcLog[], isByHash: boolean) => RpcLog[]> = {
    hole: (logs) => keeping(logs, (height) => height < holeFrom || height > holeTo),
    "wrong empty answer": (logs, isByHash) => (!isByHash && logs.length > 20 && ++ranges === emptyAnswer ? [] : logs),
    "lagging replica": (logs, isByHash) =>
      !isByHash && random() < 0.4 ? keeping(logs, (height) => height <= chain.head - lag) : logs,
    "nothing by hash": (logs, isByHash) => (isByHash ? [] : logs),
    "trailing index": (logs) =>
      logs.filter(({ blockHash, blockNumber }) => {
        if (!firstAsked.has(blockHash)) firstAsked.set(blockHash, performance.now());
        const isNew =
          Number(blockNumber) > chain.head - 3 && performance.now() - Number(firstAsked.get(blockHash)) < 100;
        return !isNew;
      }),
  };
  const lie = Object.values(lies)[seed % Object.keys(lies).length];
  server.options.override = ({ method, params: [filter] }, honest) =>
    method === "eth_getLogs" ? lie(honest() as RpcLog[], Object(filter).blockHash !== undefined) : undefined;

  const run = await follow(server, { url: server.wsUrl });
  for (let round = 0; round < 25; round++) {
    for (let steps = pick(1, 2, 4); steps > 0; steps--) await run.step(10);
    if (random() < 0.05) run.reopen();
    const depth = Math.min(finality, pick(1, 3));
    if (depth > 0 && random() < 0.2) chain.reorg(depth);
    else chain.mine(pick(1, 1, 1, 2, 20));
  }
  // Only what is final is sure to have had its second reading.
  const last = chain.head;
  await run.until(() => {
    chain.mine(5);
    return (run.final?.height ?? 0) >= last;
  });
  const truth = canonicalLogs(chain, 1, last, (address) => address === TOKEN);
  expect(run.logs.slice(0, truth.length)).toEqual(truth);
});
