// Serves a TestChain on loopback as HyperSync and as a dataset of SQD's Portal would, from one query engine.
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { TestChain } from "./chain.js";

export type Row = Record<string, unknown>;
export type Tables = Record<"blocks" | "transactions" | "logs", Row[]>;
type Values = string[] | undefined;

export interface HyperSyncQuery {
  from_block: number;
  to_block: number;
  logs?: { address?: Values; topics?: Values[] }[];
  transactions?: { from?: Values; to?: Values }[];
  include_all_blocks?: boolean;
  field_selection: Partial<Record<"block" | "transaction" | "log", string[]>>;
}

interface PortalQuery {
  fromBlock: number;
  toBlock: number;
  logs?: (Record<"address" | "topic0" | "topic1" | "topic2" | "topic3", Values> & { transaction?: boolean })[];
  transactions?: HyperSyncQuery["transactions"];
  fields: Partial<Record<"block" | "transaction" | "log", Record<string, boolean>>>;
}

export interface BulkReply {
  status?: number;
  headers?: Record<string, string>;
  body: string | Uint8Array;
}

export interface BulkOptions {
  latencyMs?: number;
  token?: string;
  /** The height that it claims, and the newest block that it really has. */
  claimed?: number;
  held?: number;
  /** Changes the text of each answer to a query. */
  spoil?(body: string): string;
  /** A page ends once it has so many logs. */
  pageLogs?: number;
  /** Replaces the reply to a query that begins at `from`, unless it returns undefined. */
  intercept?(from: number): BulkReply | "close" | undefined;
  /** Encodes HyperSync's answer for its own client. */
  toArrow?(tables: Tables, query: HyperSyncQuery, nextBlock: number, height: number): Uint8Array;
}

interface Contents {
  header: Row;
  logs: Row[];
  transactions: Row[];
}

const NUMBERS = {
  hypersync: ["number", "blockNumber", "logIndex", "transactionIndex", "type"],
  portal: ["number", "timestamp", "logIndex", "transactionIndex", "type", "nonce"],
};
const PORTAL_KEYS = ["type", "fromBlock", "toBlock", "fields", "includeAllBlocks", "logs", "transactions"];
const camelCase = (name: string) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const asJson = (value: unknown): BulkReply => ({ body: JSON.stringify(value) });

function projector(names: string[], numbers: string[]): (row: Row) => Row {
  const readers = names.map((name): [string, (row: Row) => unknown] => {
    const field = camelCase(name);
    if (/^topic\d$/.test(name)) return [name, (row) => (row.topics as string[])[Number(name.at(-1))] ?? null];
    return [name, numbers.includes(field) ? (row) => Number(row[field]) : (row) => row[field] ?? null];
  });
  return (row) => {
    const projected: Row = {};
    for (const [name, read] of readers) projected[name] = read(row);
    return projected;
  };
}

export async function serveBulk(chain: TestChain, options: BulkOptions = {}) {
  const queries: unknown[] = [];
  const rendered = new Map<number, Contents>();
  const claimed = () => options.claimed ?? chain.finalized;

  function contentsAt(height: number): Contents {
    const contents = rendered.get(height) ?? {
      header: chain.block(height),
      logs: chain.logs(height) as unknown as Row[],
      transactions: chain.transactions(height),
    };
    rendered.set(height, contents);
    return contents;
  }

  /** Every block of a page, with what the query selects in it. The services differ on what an empty list matches. */
  function run(query: Omit<HyperSyncQuery, "field_selection">, joins: boolean, emptyMatches: boolean) {
    const has = (values: Values, value: unknown) =>
      !values || (values.length === 0 && emptyMatches) || values.includes(value as string);
    const end = Math.min(query.to_block - 1, claimed());
    const blocks: Contents[] = [];
    let count = 0;
    let height = query.from_block;
    for (; height <= end && count < (options.pageLogs ?? 20_000); height++) {
      if (height > (options.held ?? end)) continue;
      const all = contentsAt(height);
      const logs = all.logs.filter((log) =>
        query.logs?.some(
          ({ address, topics = [] }) =>
            has(address, log.address) && topics.every((values, at) => has(values, (log.topics as string[])[at])),
        ),
      );
      const joined = new Set(joins ? logs.map((log) => log.transactionHash) : []);
      const transactions = all.transactions.filter(
        (row) =>
          joined.has(row.hash) || query.transactions?.some(({ from, to }) => has(from, row.from) && has(to, row.to)),
      );
      blocks.push({ header: all.header, logs, transactions });
      count += logs.length;
    }
    return { blocks, next: height };
  }

  const hasMatch = ({ logs, transactions }: Contents) => logs.length + transactions.length > 0;

  function hyperSync(query: HyperSyncQuery, inArrow: boolean): BulkReply {
    const { block = [], log = [], transaction = [] } = query.field_selection;
    const { blocks: all, next } = run(query, transaction.length > 0, true);
    const blocks = query.include_all_blocks ? all : all.filter(hasMatch);
    const table = (names: string[], rows: Row[]) =>
      names.length > 0 ? rows.map(projector(names, NUMBERS.hypersync)) : [];
    const tables = {
      blocks: table(
        block,
        blocks.map(({ header }) => header),
      ),
      transactions: table(
        transaction,
        blocks.flatMap(({ transactions }) => transactions),
      ),
      logs: table(
        log,
        blocks.flatMap(({ logs }) => logs),
      ),
    };
    if (inArrow && options.toArrow) return { body: options.toArrow(tables, query, next, claimed()) };
    return asJson({ data: [tables], next_block: next, archive_height: claimed(), total_execution_time: 1 });
  }

  function portal(query: PortalQuery): BulkReply {
    if (Object.keys(query).some((key) => !PORTAL_KEYS.includes(key))) return { status: 400, body: "unknown field" };
    const logs = query.logs?.map(({ address, topic0, topic1, topic2, topic3 }) => ({
      address,
      topics: [topic0, topic1, topic2, topic3],
    }));
    const joins = query.logs?.some(({ transaction }) => transaction) ?? false;
    const { blocks } = run(
      { from_block: query.fromBlock, to_block: query.toBlock + 1, logs, transactions: query.transactions },
      joins,
      false,
    );
    const [header, log, transaction] = (["block", "log", "transaction"] as const).map((table) =>
      projector(Object.keys(query.fields[table] ?? {}), NUMBERS.portal),
    );
    const lines = blocks
      .filter((block) => hasMatch(block) || block === blocks.at(-1))
      .map((block) => ({
        header: header(block.header),
        ...(block.logs.length > 0 && { logs: block.logs.map(log) }),
        ...(block.transactions.length > 0 && { transactions: block.transactions.map(transaction) }),
      }));
    return { status: lines.length > 0 ? 200 : 204, body: lines.map((line) => `${JSON.stringify(line)}\n`).join("") };
  }

  async function answer(request: IncomingMessage): Promise<BulkReply | "close"> {
    const route = `${request.method} ${request.url?.replace(/^\/datasets\/[\w-]+/, "portal")}`;
    const body = await text(request);
    if (options.latencyMs) await sleep(options.latencyMs);
    if (route === "GET /height") return asJson({ height: claimed() });
    if (route === "GET portal/finalized-head") return asJson({ number: claimed(), hash: chain.hash(claimed()) });
    if (route === "GET portal/metadata") return asJson({ real_time: false, start_block: 0 });
    if (!/^POST (\/query|\/query\/arrow-ipc|portal\/finalized-stream)$/.test(route)) return { status: 404, body: "" };
    const { authorization } = request.headers;
    if (options.token && authorization !== `Bearer ${options.token}`)
      return { status: 401, body: `Not ${authorization}` };
    const query = JSON.parse(body);
    queries.push(query);
    const intercepted = options.intercept?.(query.from_block ?? query.fromBlock);
    if (intercepted) return intercepted;
    const reply = route.includes("portal") ? portal(query) : hyperSync(query, route.endsWith("ipc"));
    return options.spoil ? { ...reply, body: options.spoil(String(reply.body)) } : reply;
  }

  const server = createServer(async (request, response) => {
    const reply = await answer(request).catch((error): BulkReply => ({ status: 500, body: String(error) }));
    if (reply === "close") response.destroy();
    else response.writeHead(reply.status ?? 200, reply.headers).end(reply.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    urls: { hypersync: url, portal: `${url}/datasets/test-mainnet` },
    queries,
    /** So that a benchmark does not time the making of blocks. */
    prerender(through: number): void {
      for (let height = 1; height <= through; height++) contentsAt(height);
    },
    close(): void {
      server.close();
      server.closeAllConnections();
    },
  };
}
