// A dataset of SQD's Portal. A stream has a JSON line for each block with matches, and for the last block that was read.

import type { BulkHttp } from "./http.js";
import type { BulkBlock, BulkPage, BulkQuery, BulkService } from "./types.js";

const LOG_FIELDS = ["logIndex", "transactionIndex", "transactionHash", "address", "data", "topics"];

function selection(fields: string[]): object {
  return Object.fromEntries(fields.map((field) => [field, true]));
}

function toPortalQuery({
  from,
  to,
  logs,
  transactions,
  needsLogs,
  headerFields,
  transactionFields,
}: BulkQuery): object {
  const transaction = transactionFields.length > 0;
  return {
    type: "evm",
    fromBlock: from,
    toBlock: to,
    fields: {
      block: selection(["number", "hash", "timestamp", ...headerFields]),
      log: selection(needsLogs ? LOG_FIELDS : []),
      transaction: selection(transaction ? ["hash", ...transactionFields] : []),
    },
    // An empty list would match nothing, so what takes any value is left out.
    logs: logs.map(({ addresses, topics }) => ({
      address: addresses,
      ...Object.fromEntries(topics.flatMap((values, at) => (values ? [[`topic${at}`, values]] : []))),
      transaction,
    })),
    transactions,
  };
}

export class Portal implements BulkService {
  readonly #http: BulkHttp;
  #firstBlock: number | undefined;

  constructor(http: BulkHttp) {
    this.#http = http;
  }

  async height(signal: AbortSignal): Promise<number> {
    const head = await this.#http.request("finalized-head", undefined, signal);
    const height = head === null ? -1 : Number(Object(head).number);
    if (Number.isNaN(height)) throw new Error("it did not tell its height");
    return height;
  }

  async query(query: BulkQuery, signal: AbortSignal): Promise<BulkPage> {
    this.#firstBlock ??= Number(Object(await this.#http.request("metadata", undefined, signal)).start_block ?? 0);
    if (query.from < this.#firstBlock) return { blocks: [] };
    const body = await this.#http.request("finalized-stream", toPortalQuery(query), signal);
    // A single line has been parsed already.
    const lines =
      typeof body === "string" ? body.split("\n").flatMap((line) => (line.trim() ? parse(line) : [])) : [body];
    const blocks = lines.map((line) => {
      const { header, logs, transactions }: Partial<BulkBlock> = Object(line);
      if (!header) throw new Error("a line of its answer is no block");
      return { header, logs: logs ?? [], transactions: transactions ?? [] };
    });
    return { blocks };
  }
}

/** The parser's own message would quote the line, which may echo a token. */
function parse(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    throw new Error("a line of its answer is cut short, or no JSON");
  }
}
