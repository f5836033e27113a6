// The query service's limits: what each is called, what it bounds, and its default.

export const LIMITS = {
  queryLimit: { flag: "--query-limit", bounds: "rows in a page, and its default size", default: 100 },
  timeoutMs: { flag: "--query-timeout", bounds: "milliseconds that a statement may run", default: 10_000 },
  maxConnections: { flag: "--max-connection", bounds: "connections to the database", default: 10 },
  maxQueue: { flag: "--query-queue-limit", bounds: "statements waiting for a connection", default: 1_000 },
  maxBodyBytes: { flag: "--query-max-body-bytes", bounds: "bytes in a request", default: 1_000_000 },
  maxBatch: { flag: "--query-batch-limit", bounds: "operations in a batch", default: 50 },
  maxTokens: { flag: "--query-token-limit", bounds: "tokens in a document", default: 30_000 },
  maxNesting: { flag: "--query-nesting-limit", bounds: "levels of brackets, in a document or a variable", default: 64 },
  maxDepth: { flag: "--query-depth-limit", bounds: "levels of fields below a root field", default: 20 },
  maxAliases: { flag: "--query-alias-limit", bounds: "aliases in an operation", default: 1_000 },
  maxComplexity: { flag: "--query-complexity", bounds: "fields in an operation", default: 5_000 },
  maxCost: { flag: "--query-max-cost", bounds: "rows that a request could return", default: 2_000_000 },
  maxResponseBytes: { flag: "--query-max-response-bytes", bounds: "bytes in a response", default: 32_000_000 },
  maxMemoryBytes: {
    flag: "--query-max-memory-bytes",
    bounds: "bytes of memory for all clients together",
    default: 400_000_000,
  },
  maxSubscriptions: { flag: "--subscription-limit", bounds: "open subscriptions", default: 5_000 },
  maxBacklog: {
    flag: "--subscription-backlog-limit",
    bounds: "events that a subscriber has not read",
    default: 50_000,
  },
};

export type LimitName = keyof typeof LIMITS;
export type Limits = Record<LimitName, number>;

export interface QuerySettings extends Limits {
  unsafe: boolean;
  aggregates: boolean;
  subscriptions: boolean;
  /** GraphiQL. */
  playground: boolean;
  /** Logs the SQL of each new plan. */
  explain: boolean;
  /** How often a WebSocket is pinged. */
  keepAliveMs: number;
  /** A list with commas, or a file. Without it, no key is needed. */
  apiKeys?: string;
  /** Requests a second, for each key or address. */
  rateLimit?: number;
  /** Cost a second, in the rows of `maxCost`. */
  rateLimitCost?: number;
  trustedProxies: string[];
  /** Empty for all. */
  corsOrigins: string[];
  compression: boolean;
  metricsPort?: number;
  namedQueriesOnly: boolean;
}

/** The default of `rateLimitCost`, for each request that `rateLimit` allows. */
export const COST_PER_REQUEST = 1_000;

export const DEFAULT_SETTINGS: QuerySettings = {
  ...(Object.fromEntries(Object.entries(LIMITS).map(([name, limit]) => [name, limit.default])) as Limits),
  unsafe: false,
  aggregates: true,
  subscriptions: true,
  playground: true,
  explain: false,
  keepAliveMs: 30_000,
  trustedProxies: [],
  corsOrigins: [],
  compression: false,
  namedQueriesOnly: false,
};
