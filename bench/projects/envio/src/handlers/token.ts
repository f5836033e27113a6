import { createEffect, indexer, S } from "envio";
import { createPublicClient, erc20Abi, http } from "viem";
import { loadTrade } from "../exchange.ts";
import { loadFill } from "../margin.ts";

const { workload, chains } = JSON.parse(String(process.env.BENCH_JOB));
const loadExchange = { dex: loadTrade, margin: loadFill }[workload];
const client = createPublicClient({ transport: http(chains[0].urls[0], { batch: true, timeout: 120_000 }) });

// Envio's preload pass runs the effects and reads of a whole batch at once.
const balanceOf = createEffect(
  {
    name: "balanceOf",
    input: { token: S.string, owner: S.string, height: S.number },
    output: S.bigint,
    rateLimit: false,
  },
  ({ input: { token, owner, height } }) =>
    client.readContract({
      address: token,
      abi: erc20Abi,
      functionName: "balanceOf",
      args: [owner],
      blockNumber: BigInt(height),
    }),
);

if (workload === "factory") {
  indexer.contractRegister({ contract: "Factory", event: "TokenCreated" }, async ({ event, context }) => {
    context.chain.Token.add(event.params.token);
  });
}

indexer.onEvent({ contract: "Token", event: "Transfer" }, async ({ event, context }) => {
  const { chainId, block, logIndex, params, transaction } = event;
  const from = workload === "sender" ? transaction.from : params.from;
  const { to } = params;
  const [sender, recipient, receipts, saveTrade] = await Promise.all([
    context.Account.get(from),
    context.Account.get(to),
    workload === "lookups" && context.Transfer.getWhere({ to_id: { _eq: from } }),
    loadExchange?.(context, event),
  ]);
  const value =
    workload === "calls"
      ? await context.effect(balanceOf, { token: event.srcAddress, owner: to, height: block.number })
      : params.value;
  if (context.isPreload) return;

  const debited = {
    id: from,
    balance: (sender?.balance ?? 0n) - value,
    transferCount: (sender?.transferCount ?? 0) + 1,
  };
  const before = from === to ? debited : recipient;
  context.Account.set(debited);
  context.Account.set({
    id: to,
    balance: (before?.balance ?? 0n) + value,
    transferCount: (before?.transferCount ?? 0) + 1,
  });
  context.Transfer.set({
    id: `${chainId}-${block.number}-${logIndex}`,
    chainId,
    blockNumber: block.number,
    timestamp: BigInt(block.timestamp),
    txHash: transaction.hash,
    from_id: from,
    to_id: to,
    value,
    ...saveTrade?.(),
    ...((workload === "relations" || workload === "lookups") && {
      details: { logIndex, earlier: receipts ? receipts.length : 0 },
    }),
  });
});
