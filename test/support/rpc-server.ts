// Serves a TestChain on loopback, over HTTP and WebSocket, with a provider's limits and faults.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { type WebSocket, WebSocketServer } from "ws";
import { seededRandom, type TestChain } from "./chain.js";
import { answer, type NodeOptions, Refusal, type RpcCall } from "./rpc-node.js";

export { type LogFilter, prerender, Refusal, type RpcCall } from "./rpc-node.js";

/** "close" drops the connection, and "hang" never answers. A body that is no string is sent as JSON. */
export type RawReply = "close" | "hang" | { status?: number; headers?: Record<string, string>; body: unknown };

/** The JSON-RPC of a node that is not an EVM's. */
export interface Protocol {
  /** The result, on a replica whose newest block is `head`. It may throw a `Refusal`. */
  answer(call: RpcCall, head: number): unknown;
  /** The method that subscribes to new heads, and the message for each, given the id of that call. */
  subscribe: string;
  push(id: unknown): object;
}

export interface ServerOptions extends NodeOptions {
  protocol?: Protocol;
  port?: number;
  latencyMs?: number;
  /** 0 refuses every batch. */
  maxBatch?: number;
  /** Each call of a batch counts. */
  callsPerSecond?: number;
  /** The share of requests that fail: a 502, a dropped connection, a cut-off body or a 429. */
  faultRate?: number;
  /** How far a lagging replica trails the chain, and the share of requests that it answers (by default all). */
  lagBlocks?: number;
  lagRate?: number;
  gzip?: boolean;
  /** Replaces a call's result, unless it returns undefined. It may throw a `Refusal`, and may be async. */
  override?(call: RpcCall, honest: () => unknown): unknown;
  /** Replaces the whole reply to a request, unless it returns undefined. */
  intercept?(request: { calls: RpcCall[]; batch: boolean; headers: IncomingHttpHeaders }): RawReply | undefined;
}

export interface ServerStats {
  requests: number;
  /** Each call of a batch counts. */
  calls: number;
  refused: number;
  bytes: number;
  methods: Record<string, number>;
}

export type RpcServer = Awaited<ReturnType<typeof serveChain>>;

const FAULTS: RawReply[] = [
  { status: 502, body: "<h1>Bad Gateway</h1>" },
  "close",
  { body: '{"jsonrpc":"2.0","result":[{"addr' },
  { status: 429, headers: { "retry-after": "1" }, body: "Slow down" },
];

const noStats = (): ServerStats => ({ requests: 0, calls: 0, refused: 0, bytes: 0, methods: {} });
const asText = (body: unknown) => (typeof body === "string" ? body : JSON.stringify(body));

/** The returned `options` are live: change them to change how the server behaves. */
export async function serveChain(chain: TestChain, options: ServerOptions = {}) {
  const stats = noStats();
  const random = seededRandom(chain.seed, chain.chainId, 0xfa17);
  const allowance = { calls: Number.POSITIVE_INFINITY, at: performance.now() };
  const subscribers = new Map<WebSocket, unknown>();

  /** A batch over the allowance passes, and leaves a debt. */
  function withinRate(calls: number): boolean {
    const rate = options.callsPerSecond;
    if (!rate) return true;
    const now = performance.now();
    allowance.calls = Math.min(rate, allowance.calls + ((now - allowance.at) * rate) / 1000);
    allowance.at = now;
    if (allowance.calls < 1) return false;
    allowance.calls -= calls;
    return true;
  }

  async function reply(call: RpcCall, head: number, socket?: WebSocket): Promise<string> {
    const honest = () => {
      const { protocol } = options;
      if (socket && call.method === (protocol?.subscribe ?? "eth_subscribe")) {
        subscribers.set(socket, call.id);
        return '"0x1"';
      }
      return protocol ? JSON.stringify(protocol.answer(call, head) ?? null) : answer(chain, head, call, options);
    };
    try {
      const replaced = await options.override?.(call, () => JSON.parse(honest()));
      const result = replaced === undefined ? honest() : JSON.stringify(replaced);
      return `{"jsonrpc":"2.0","id":${JSON.stringify(call.id ?? null)},"result":${result}}`;
    } catch (error) {
      stats.refused++;
      const { code, message, data } = error instanceof Refusal ? error : new Refusal(-32603, String(error));
      return JSON.stringify({ jsonrpc: "2.0", id: call.id, error: { code, message, data } });
    }
  }

  function refusalOf(calls: RpcCall[], batch: boolean, headers: IncomingHttpHeaders): RawReply | undefined {
    const refuse = (status: number, code: number, message: string) => ({
      status,
      body: { jsonrpc: "2.0", id: batch ? null : calls[0].id, error: { code, message } },
    });
    const intercepted = options.intercept?.({ calls, batch, headers });
    if (intercepted) return intercepted;
    if (options.faultRate && random() < options.faultRate) return FAULTS[Math.floor(random() * FAULTS.length)];
    if (batch && calls.length > (options.maxBatch ?? calls.length)) return refuse(200, -32600, "the batch is too long");
    return withinRate(calls.length) ? undefined : refuse(429, -32005, "too many requests");
  }

  async function respond(body: string, headers: IncomingHttpHeaders, socket?: WebSocket): Promise<RawReply> {
    const parsed = JSON.parse(body);
    const batch = Array.isArray(parsed);
    const calls: RpcCall[] = [parsed].flat().map((call) => ({ params: [], ...call }));
    stats.requests++;
    stats.calls += calls.length;
    for (const { method } of calls) stats.methods[method] = (stats.methods[method] ?? 0) + 1;
    if (options.latencyMs) await sleep(options.latencyMs);
    const refusal = refusalOf(calls, batch, headers);
    if (refusal) {
      stats.refused += calls.length;
      return refusal;
    }
    const lag = options.lagBlocks && random() < (options.lagRate ?? 1) ? options.lagBlocks : 0;
    const head = Math.max(0, chain.head - lag);
    const replies = await Promise.all(calls.map((call) => reply(call, head, socket)));
    const json = batch ? `[${replies.join(",")}]` : replies[0];
    stats.bytes += json.length;
    return { body: json };
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const raw = await respond(await text(request), request.headers);
    if (raw === "close") response.destroy();
    if (typeof raw === "string") return;
    const gzip = options.gzip && request.headers["accept-encoding"]?.includes("gzip");
    const payload = gzip ? gzipSync(asText(raw.body)) : Buffer.from(asText(raw.body));
    response.writeHead(raw.status ?? 200, {
      "content-type": "application/json",
      "content-length": payload.length,
      ...(gzip && { "content-encoding": "gzip" }),
      ...raw.headers,
    });
    response.end(payload);
  }

  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    handle(request, response).catch(() => response.destroy());
  });
  const sockets = new WebSocketServer({ server });
  sockets.on("connection", (socket, request) => {
    socket.on("error", () => socket.terminate());
    socket.on("close", () => subscribers.delete(socket));
    socket.on("message", async (message) => {
      const raw = await respond(String(message), request.headers, socket);
      if (raw === "close") socket.terminate();
      else if (raw !== "hang") socket.send(asText(raw.body));
    });
  });
  function evmPush(): object {
    const result = { ...chain.block(chain.head), transactions: undefined };
    return { method: "eth_subscription", params: { subscription: "0x1", result } };
  }
  chain.onHead(() => {
    for (const [socket, id] of subscribers) {
      socket.send(JSON.stringify({ jsonrpc: "2.0", ...(options.protocol?.push(id) ?? evmPush()) }));
    }
  });

  const listen = (port: number) => once(server.listen({ port, host: "127.0.0.1", backlog: 2048 }), "listening");
  await listen(options.port ?? 0);
  const { port } = server.address() as AddressInfo;

  function dropConnections(): void {
    for (const socket of sockets.clients) socket.terminate();
    server.closeAllConnections();
  }

  return {
    url: `http://127.0.0.1:${port}`,
    wsUrl: `ws://127.0.0.1:${port}`,
    options,
    stats,
    resetStats: () => void Object.assign(stats, noStats()),
    dropConnections,
    /** Listens on the same port again, after `close`. */
    reopen: () => listen(port),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      dropConnections();
      await closed;
    },
  };
}
