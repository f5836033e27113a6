import { SubstrateBatchProcessor } from "@subsquid/substrate-processor";
import { TypeormDatabase } from "@subsquid/typeorm-store";
import { In } from "typeorm";
import { Account, Transfer } from "./model";

const { chainId, urls, endBlock, workload } = JSON.parse(process.env.BENCH_JOB ?? "");

const processor = new SubstrateBatchProcessor()
  .setRpcEndpoint({ url: urls[0], capacity: 10, maxBatchCallSize: 100 })
  .setBlockRange({ from: 1, to: endBlock })
  .setFields({ block: { timestamp: true } })
  .addEvent({ name: ["Balances.Transfer"] });

processor.run(new TypeormDatabase(), async ({ blocks, store }) => {
  const perBlock = blocks.map(async ({ header, events }) => {
    const recipients = events.map(({ args }) => args.to);
    const readsState = workload === "substrate-state" && events.length > 0;
    const states = readsState ? await header._runtime.queryStorage(header.hash, "System.Account", recipients) : [];
    return events.map(({ args, extrinsicIndex = 0 }, at) =>
      Object.assign(new Transfer(), {
        id: `${chainId}-${header.height}-${extrinsicIndex - 2}`,
        chainId,
        blockNumber: header.height,
        timestamp: BigInt(Number(header.timestamp) / 1000),
        fromId: args.from.slice(0, 42),
        toId: args.to.slice(0, 42),
        value: BigInt(readsState ? states[at].data.free : args.amount),
      }),
    );
  });
  const transfers = (await Promise.all(perBlock)).flat();
  const ids = [...new Set(transfers.flatMap(({ fromId, toId }) => [fromId, toId]))];
  const accounts = new Map((await store.findBy(Account, { id: In(ids) })).map((account) => [account.id, account]));
  function credit(id: string, amount: bigint): void {
    const account = accounts.get(id) ?? Object.assign(new Account(), { id });
    account.balance += amount;
    account.transferCount++;
    accounts.set(id, account);
  }
  for (const { fromId, toId, value } of transfers) {
    credit(fromId, -value);
    credit(toId, value);
  }
  await store.upsert([...accounts.values()]);
  await store.insert(transfers);
});
