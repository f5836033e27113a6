// Reads, calls and writes are made once for each batch of blocks.
import { event, fun, indexed, viewFun } from "@subsquid/evm-abi";
import { address, bool, uint256 } from "@subsquid/evm-codec";
import { type BlockData, EvmBatchProcessor } from "@subsquid/evm-processor";
import { type Store, TypeormDatabase } from "@subsquid/typeorm-store";
import { In } from "typeorm";
import { Account, Transfer } from "./model";

const { workload, chainId, urls, endBlock, token, factory } = JSON.parse(String(process.env.BENCH_JOB));
const MINT = "0x30f4c30630f4c30630f4c30630f4c30600000002";
const IDS_PER_READ = 30_000;

const transferred = event(
  "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef",
  "Transfer(address,address,uint256)",
  { from: indexed(address), to: indexed(address), value: uint256 },
);
const created = event("0x2e2b3f61b70d2d131b2a807371103cc98d51adcaa5e9a8f9c32658ad8426e74e", "TokenCreated(address)", {
  token: indexed(address),
});
const transferCall = fun("0xa9059cbb", "transfer(address,uint256)", { to: address, value: uint256 }, bool);
const balanceOf = viewFun("0x70a08231", "balanceOf(address)", { owner: address }, uint256);

const processor = new EvmBatchProcessor()
  .setRpcEndpoint({ url: urls[0], capacity: 10, maxBatchCallSize: 100 })
  .setFinalityConfirmation(32)
  .setBlockRange({ from: 1, to: endBlock });

if (workload === "blocks") {
  processor.setFields({ block: { miner: true, gasUsed: true } }).includeAllBlocks();
} else if (workload === "transactions") {
  processor
    .setFields({ transaction: { input: true } })
    .addTransaction({ to: [token], sighash: [transferCall.sighash] });
} else {
  // A factory's children are found by listening to every contract.
  const tokens = workload === "factory" ? undefined : [token];
  processor
    .setFields({ log: { transactionHash: true } })
    .addLog({ address: tokens, topic0: [transferred.topic], transaction: workload === "sender" });
  if (workload === "factory") processor.addLog({ address: [factory], topic0: [created.topic] });
}

const tokens = new Set([token]);

function transfersOf({ header, logs, transactions }: BlockData): Transfer[] {
  const row = (index: number, txHash: string, fromId: string, toId: string, value: bigint): Transfer => {
    const place = { id: `${chainId}-${header.height}-${index}`, chainId, blockNumber: header.height };
    return Object.assign(new Transfer(), place, {
      timestamp: BigInt(header.timestamp / 1000),
      txHash,
      fromId,
      toId,
      value,
    });
  };
  if (workload === "blocks") return [row(0, header.hash, MINT, header.miner, header.gasUsed)];
  if (workload === "transactions") {
    return transactions.map(({ transactionIndex, hash, from, input }) => {
      const { to, value } = transferCall.decode(input);
      return row(transactionIndex, hash, from, to, value);
    });
  }
  return logs.flatMap((log) => {
    if (log.address === factory) tokens.add(created.decode(log).token);
    if (!tokens.has(log.address)) return [];
    const { from, to, value } = transferred.decode(log);
    return row(log.logIndex, log.transactionHash, workload === "sender" ? log.getTransaction().from : from, to, value);
  });
}

async function save(store: Store, transfers: Transfer[]): Promise<void> {
  const ids = [...new Set(transfers.flatMap(({ fromId, toId }) => [fromId, toId]))];
  const accounts = new Map<string, Account>();
  for (let start = 0; start < ids.length; start += IDS_PER_READ) {
    const stored = await store.findBy(Account, { id: In(ids.slice(start, start + IDS_PER_READ)) });
    for (const account of stored) accounts.set(account.id, account);
  }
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
}

processor.run(new TypeormDatabase({ stateSchema: `chain_${chainId}` }), async ({ blocks, store, _chain }) => {
  const transfers = blocks.flatMap(transfersOf);
  if (workload === "calls") {
    const calls = transfers.map(({ toId, blockNumber }) => ({
      method: "eth_call",
      params: [{ to: token, data: balanceOf.encode({ owner: toId }) }, `0x${blockNumber.toString(16)}`],
    }));
    const answers = await _chain.client.batchCall(calls);
    for (const [index, transfer] of transfers.entries()) transfer.value = balanceOf.decodeResult(answers[index]);
  }
  await save(store, transfers);
});
