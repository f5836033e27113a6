// Envio's HyperSync, over its JSON interface.

import type { BulkHttp } from "./http.js";
import type { BulkBlock, BulkPage, BulkQuery, BulkService, Row } from "./types.js";

const TOPICS = ["topic0", "topic1", "topic2", "topic3"];
const LOG_FIELDS = ["block_number", "transaction_index", "log_index", "transaction_hash", "address", "data", ...TOPICS];
/** The server ends a page at about so many logs or transactions. */
const MAX_ROWS = 20_000;

type Tables = Partial<Record<"blocks" | "transactions" | "logs", Row[] | null>>;

interface Page {
  data?: Tables | Tables[];
  /** The first block that the page does not cover. */
  next_block?: unknown;
  archive_height?: unknown;
}

function snakeCase(field: string): string {
  return field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function toHyperSyncQuery(query: BulkQuery): object {
  const { from, to, logs, transactions, needsLogs, headerFields, transactionFields } = query;
  return {
    from_block: from,
    to_block: to + 1,
    logs: logs.map(({ addresses = [], topics }) => ({ address: addresses, topics: topics.map((each) => each ?? []) })),
    transactions,
    field_selection: {
      block: ["number", "hash", "timestamp", ...headerFields.map(snakeCase)],
      log: logs.length === 0 ? [] : needsLogs ? LOG_FIELDS : ["block_number", "transaction_index"],
      transaction: transactionFields.length > 0 ? ["block_number", "hash", ...transactionFields.map(snakeCase)] : [],
    },
    max_num_logs: MAX_ROWS,
    max_num_transactions: MAX_ROWS,
  };
}

function renamer(fields: string[]): (row: Row) => Row {
  const names = fields.map((field) => [field, snakeCase(field)]);
  return (row) => {
    const renamed: Row = {};
    for (const [field, name] of names) renamed[field] = row[name];
    return renamed;
  };
}

function toLog(row: Row): Row {
  return {
    address: row.address,
    topics: TOPICS.map((name) => row[name]).filter((topic) => topic && topic !== "0x"),
    data: row.data,
    transactionHash: row.transaction_hash,
    transactionIndex: row.transaction_index,
    logIndex: row.log_index,
  };
}

export class HyperSync implements BulkService {
  readonly #http: BulkHttp;

  constructor(http: BulkHttp) {
    this.#http = http;
  }

  async height(signal: AbortSignal): Promise<number> {
    const { height } = Object(await this.#http.request("height", undefined, signal));
    if (height === undefined) throw new Error("it did not tell its height");
    return Number(height ?? -1);
  }

  async query(query: BulkQuery, signal: AbortSignal): Promise<BulkPage> {
    const { blocks, last, height } = await this.#page(toHyperSyncQuery(query), query, signal);
    if (last < query.from || Number(blocks.at(-1)?.header.number) === last) return { blocks, height };
    // A page only says where it ends. The header of that block shows that the service has it.
    const end = { ...query, from: last, to: last, logs: [], transactions: [], transactionFields: [] };
    const ending = await this.#page({ ...toHyperSyncQuery(end), include_all_blocks: true }, end, signal);
    if (blocks.length + ending.blocks.length === 0)
      throw new Error(`it lacks block ${last}, which it claims to have read`);
    if (ending.blocks.length === 0) return { blocks, height: Number(blocks.at(-1)?.header.number) };
    return { blocks: [...blocks, ...ending.blocks], height };
  }

  async #page(body: object, query: BulkQuery, signal: AbortSignal): Promise<BulkPage & { last: number }> {
    const page: Page = Object(await this.#http.request("query", body, signal));
    const height = Number(page.archive_height ?? Number.POSITIVE_INFINITY);
    const last = Math.min(query.to, Number(page.next_block ?? Number.NaN) - 1, height);
    if (!page.data || !Number.isInteger(last)) throw new Error("its answer is no page of blocks");
    const batches = [page.data].flat();
    const rowsOf = (table: keyof Tables): Row[] => batches.flatMap((batch) => batch[table] ?? []);
    const toHeader = renamer(["number", "hash", "timestamp", ...query.headerFields]);
    const toTransaction = renamer(["hash", ...query.transactionFields]);
    const byHeight = new Map<number, BulkBlock>(
      rowsOf("blocks").map((row) => [Number(row.number), { header: toHeader(row), logs: [], transactions: [] }]),
    );
    function blockOf(row: Row): BulkBlock {
      const block = byHeight.get(Number(row.block_number));
      if (!block) throw new Error(`it sent a row of block ${Number(row.block_number)} without the block`);
      return block;
    }
    if (query.needsLogs) for (const row of rowsOf("logs")) blockOf(row).logs.push(toLog(row));
    for (const row of rowsOf("transactions")) blockOf(row).transactions.push(toTransaction(row));
    const covered = [...byHeight].filter(([number]) => number >= query.from && number <= last);
    // A block is only sent for a row of it.
    const selects = query.transactions.length > 0 || (query.needsLogs && query.logs.length > 0);
    const bare =
      selects && covered.find(([, { logs, transactions }]) => (query.needsLogs ? logs : transactions).length === 0);
    if (bare) throw new Error(`it sent block ${bare[0]} without its rows`);
    return { blocks: covered.sort(([a], [b]) => a - b).map(([, block]) => block), last, height };
  }
}
