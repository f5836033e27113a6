import { type Context, ponder } from "ponder:registry";
import { account, transfer } from "ponder:schema";
import { erc20Abi } from "viem";

const { workload } = JSON.parse(String(process.env.BENCH_JOB));

interface Movement {
  index: number;
  block: { number: bigint; timestamp: bigint };
  txHash: string;
  from: string;
  to: string;
  value: bigint;
}

async function record({ chain, db }: Context, { index, block, txHash, from, to, value }: Movement): Promise<void> {
  const [fromId, toId] = [from.toLowerCase(), to.toLowerCase()];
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
    id: `${chain.id}-${block.number}-${index}`,
    chainId: chain.id,
    blockNumber: Number(block.number),
    timestamp: block.timestamp,
    txHash,
    fromId,
    toId,
    value,
  });
}

if (workload === "traces") {
  ponder.on("Token.transfer()", async ({ event: { args, block, trace, transaction }, context }) => {
    const [to, value] = args;
    const { transactionIndex: index, hash: txHash } = transaction;
    await record(context, { index, block, txHash, from: trace.from, to, value });
  });
} else {
  ponder.on("Token:Transfer", async ({ event: { args, block, log, transaction }, context }) => {
    const from = workload === "sender" ? transaction.from : args.from;
    // Ponder learns the pattern of this call, and makes it ahead.
    const value =
      workload === "calls"
        ? await context.client.readContract({
            address: log.address,
            abi: erc20Abi,
            functionName: "balanceOf",
            args: [args.to],
          })
        : args.value;
    await record(context, { index: log.logIndex, block, txHash: transaction.hash, from, to: args.to, value });
  });
}
