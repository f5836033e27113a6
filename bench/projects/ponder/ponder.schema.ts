import { onchainTable } from "ponder";

export const transfer = onchainTable("transfers", (column) => ({
  id: column.text().primaryKey(),
  chainId: column.integer().notNull(),
  blockNumber: column.integer().notNull(),
  timestamp: column.bigint().notNull(),
  txHash: column.text().notNull(),
  fromId: column.text().notNull(),
  toId: column.text().notNull(),
  value: column.bigint().notNull(),
}));

export const account = onchainTable("accounts", (column) => ({
  id: column.text().primaryKey(),
  balance: column.bigint().notNull(),
  transferCount: column.integer().notNull(),
}));
