// Checks every stored row against the chain. Both sides sum a digest of each row, so neither holds the rows.
import { createHash } from "node:crypto";
import { accountAddress, type TestChain } from "../test/support/chain.js";
import { accountNumber, allRows, type Dataset, isRelated, type TransferRow } from "./chains.js";
import type { Query, Tables } from "./contenders/types.js";
import { EXCHANGES } from "./exchange.js";

class Digest {
  #count = 0;
  #sum = 0n;

  add(fields: unknown[]): void {
    this.#count++;
    this.#sum += BigInt(`0x${createHash("md5").update(fields.join("|")).digest("hex").slice(0, 15)}`);
  }

  toString(): string {
    return `${this.#count} rows, digest ${this.#sum}`;
  }
}

async function storedDigest(query: Query, select: string, fields: string): Promise<string> {
  const sum = `coalesce(sum(('x' || left(md5(concat_ws('|', ${fields})), 15))::bit(60)::int8), 0)`;
  const [{ digest }] = await query(`select count(*) || ' rows, digest ' || ${sum} as digest from ${select}`);
  return String(digest);
}

function* storedTransfers(dataset: Dataset, chains: TestChain[], counts?: Map<number, number>): Generator<TransferRow> {
  for (const chain of chains) {
    let left = counts ? (counts.get(chain.chainId) ?? 0) : Number.POSITIVE_INFINITY;
    for (const row of allRows(dataset, chain)) {
      if (left-- === 0) break;
      yield row;
    }
  }
}

function expectedDigests(dataset: Dataset, transfers: () => Iterable<TransferRow>): Record<string, Digest> {
  const digests = { transfers: new Digest(), accounts: new Digest(), exchange: new Digest() };
  const balances = new BigInt64Array(dataset.accounts);
  const transferCounts = new Int32Array(dataset.accounts);
  const receipts = new Int32Array(dataset.accounts);
  for (const { id, chainId, height, time, hash, from, to, value, logIndex } of transfers()) {
    const [sender, recipient] = [accountNumber(from), accountNumber(to)];
    const details = isRelated(dataset.workload)
      ? [logIndex, dataset.workload === "lookups" ? receipts[sender] : 0]
      : [];
    digests.transfers.add([id, chainId, height, time, hash, from, to, value, ...details]);
    balances[sender] -= value;
    balances[recipient] += value;
    transferCounts[sender]++;
    transferCounts[recipient]++;
    receipts[recipient]++;
  }
  transferCounts.forEach((count, account) => {
    if (count > 0) digests.accounts.add([accountAddress(account), balances[account], count]);
  });
  for (const row of EXCHANGES[dataset.workload]?.expected(transfers()) ?? []) digests.exchange.add(row);
  return digests;
}

/**
 * Returns the number of transfers, or throws if a row is missing, extra or different.
 * An indexer that was cut off must hold the first transfers of each chain, and the balances that they give.
 */
export async function checkRows(
  query: Query,
  tables: Tables,
  dataset: Dataset,
  chains: TestChain[],
  cutOff: boolean,
): Promise<number> {
  const perChain = await query(`select chain, count(*) from ${tables.transfers} group by chain`);
  const counts = new Map(perChain.map(({ chain, count }) => [Number(chain), Number(count)]));
  const details = isRelated(dataset.workload) ? ", details->>'logIndex', details->>'earlier'" : "";
  const exchange = EXCHANGES[dataset.workload];
  const stored = {
    transfers: await storedDigest(
      query,
      tables.transfers,
      `id, chain, height, time, hash, sender, recipient, value${details}`,
    ),
    accounts: await storedDigest(query, tables.accounts, "id, balance, transfers"),
    exchange: exchange
      ? await storedDigest(query, String(tables.tableOf?.(exchange.entity)), exchange.columns)
      : String(new Digest()),
  };
  const expected = expectedDigests(dataset, () => storedTransfers(dataset, chains, cutOff ? counts : undefined));
  for (const table of ["transfers", "accounts", "exchange"] as const) {
    if (stored[table] !== String(expected[table])) {
      throw new Error(`Wrong ${table}: found ${stored[table]}; expected ${expected[table]}.`);
    }
  }
  return [...counts.values()].reduce((sum, count) => sum + count, 0);
}
