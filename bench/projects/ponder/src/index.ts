import { ponder } from "ponder:registry";
import { account, transfer } from "ponder:schema";
import { erc20Abi } from "viem";

const { workload } = JSON.parse(String(process.env.BENCH_JOB));

ponder.on("Token:Transfer", async ({ event, context: { chain, client, db } }) => {
  const { args, block, log, transaction } = event;
  const fromId = (workload === "sender" ? transaction.from : args.from).toLowerCase();
  const toId = args.to.toLowerCase();
  // Ponder learns the pattern of this call, and makes it ahead.
  const value =
    workload === "calls"
      ? await client.readContract({ address: log.address, abi: erc20Abi, functionName: "balanceOf", args: [args.to] })
      : args.value;
  const credit = (id: string, amount: bigint): Promise<unknown> =>
    db
      .insert(account)
      .values({ id, balance: amount, transferCount: 1 })
      .onConflictDoUpdate(({ balance, transferCount }) => ({
        balance: balance + amount,
        transferCount: transferCount + 1,
      }));
  await credit(fromId, -value);
  await credit(toId, value);
  await db.insert(transfer).values({
    id: `${chain.id}-${block.number}-${log.logIndex}`,
    chainId: chain.id,
    blockNumber: Number(block.number),
    timestamp: block.timestamp,
    txHash: transaction.hash,
    fromId,
    toId,
    value,
  });
});
