import type { WebSocket } from "ws";
import { codeOf, messageOf } from "../common/errors.js";
import type { RpcDialect } from "./dialect.js";
import { createProxyAgent, proxyFor } from "./proxy.js";
import {
  addressOf,
  MAX_REPLY_BYTES,
  parseBody,
  type Response,
  statusOf,
  type Transport,
  TransportError,
  type TransportRequest,
  tooLarge,
} from "./transport.js";
import type { EndpointOptions } from "./types.js";

const DEFAULT_MAX_CALLS = 128;
const HANDSHAKE_MS = 10_000;
const PING_MS = 15_000;

interface Events {
  notified(result: unknown): void;
  /** An open connection has ended, and its subscriptions with it. */
  disconnected(): void;
}

interface Message {
  id?: unknown;
  result?: unknown;
  method?: unknown;
  params?: { subscription?: unknown; result?: unknown };
}

interface Waiter {
  request: TransportRequest;
  resolve(response: Response): void;
  reject(error: unknown): void;
}

export function isWebSocketUrl(url: string): boolean {
  return new URL(url).protocol.startsWith("ws");
}

/** Connects when there is something to send, and so again after each loss. */
export class WebSocketTransport implements Transport {
  /** A lost connection takes every call under way with it, so a loss halves this, and each answer adds one. */
  concurrency: number;
  /** Calls share the connection anyway. */
  readonly batches = false;
  readonly #address: ReturnType<typeof addressOf>;
  readonly #proxy: string | undefined;
  readonly #events: Events;
  readonly #maxCalls: number;
  readonly #waiters = new Map<number, Waiter>();
  #socket: WebSocket | undefined;
  #subscriptionId: number | undefined;
  #connecting = false;
  #closed = false;

  constructor(
    options: EndpointOptions,
    events: Events,
    { maxSocketCalls = DEFAULT_MAX_CALLS, socketPath }: RpcDialect,
  ) {
    this.concurrency = this.#maxCalls = maxSocketCalls;
    this.#address = addressOf(options);
    if (socketPath && this.#address.url.pathname === "/") this.#address.url.pathname = socketPath;
    this.#proxy = proxyFor(this.#address.url);
    this.#events = events;
  }

  send(request: TransportRequest): { response: Promise<Response>; cancel(): void } {
    if (request.subscribes) this.#subscriptionId = request.id;
    const response = new Promise<Response>((resolve, reject) => {
      this.#waiters.set(request.id, { request, resolve, reject });
    });
    if (this.#socket && !this.#connecting) this.#socket.send(request.body);
    else if (!this.#connecting) this.#connect().catch((error) => this.#lose(error));
    return { response, cancel: () => this.#waiters.delete(request.id) };
  }

  close(): void {
    this.#closed = true;
    this.#socket?.terminate();
  }

  async #connect(): Promise<void> {
    this.#connecting = true;
    const { WebSocket } = await import("ws");
    const { url, headers } = this.#address;
    const agent = this.#proxy ? await createProxyAgent(url, this.#proxy) : undefined;
    if (this.#closed) return;
    const socket = new WebSocket(url, { headers, agent, maxPayload: MAX_REPLY_BYTES, handshakeTimeout: HANDSHAKE_MS });
    this.#socket = socket;
    let failure: Error = new Error("the connection closed");
    socket.on("open", () => {
      this.#connecting = false;
      keepAlive(socket);
      for (const { request } of this.#waiters.values()) socket.send(request.body);
    });
    socket.on("unexpected-response", (_, reply) => {
      this.#answerAll({ ...statusOf(reply, url), body: reply.statusMessage, bytes: 0 });
      socket.terminate();
    });
    socket.on("message", (data) => this.#receive(data as Buffer));
    socket.on("error", (error) => {
      failure = codeOf(error) === "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH" ? tooLarge(MAX_REPLY_BYTES) : error;
    });
    socket.on("close", () => this.#lose(failure));
  }

  #lose(error: unknown): void {
    const wasOpen = !this.#connecting;
    this.#socket = undefined;
    this.#connecting = false;
    if (wasOpen && this.#waiters.size > 0)
      this.concurrency = Math.ceil(Math.min(this.concurrency, this.#waiters.size) / 2);
    for (const { reject } of this.#waiters.values()) {
      reject(wasOpen ? error : new TransportError("unreachable", messageOf(error)));
    }
    this.#waiters.clear();
    if (wasOpen && !this.#closed) this.#events.disconnected();
  }

  #receive(data: Buffer): void {
    const body = parseBody(data);
    const { id, method, params, result } = Object(body) as Message;
    const response = { status: 200, body, bytes: data.length };
    if (method !== undefined) {
      if (params?.subscription !== undefined) this.#events.notified(params.result);
    } else if (Number.parseInt(String(id), 10) === this.#subscriptionId && !this.#waiters.has(Number(id))) {
      // Older CometBFT nodes add "#event" to the id.
      this.#events.notified(result);
    } else if (id === undefined || id === null) {
      // There is no telling which call it is about.
      this.#answerAll(response);
    } else {
      this.concurrency = Math.min(this.#maxCalls, this.concurrency + 1);
      this.#waiters.get(Number(id))?.resolve(response);
      this.#waiters.delete(Number(id));
    }
  }

  #answerAll(response: Response): void {
    for (const { resolve } of this.#waiters.values()) resolve(response);
    this.#waiters.clear();
  }
}

/** A connection that has silently died would otherwise look like a chain without new blocks. */
function keepAlive(socket: WebSocket): void {
  let heard = true;
  const hear = (): void => {
    heard = true;
  };
  const timer = setInterval(() => {
    if (heard) socket.ping();
    else socket.terminate();
    heard = false;
  }, PING_MS);
  socket.on("pong", hear).on("message", hear);
  socket.on("close", () => clearInterval(timer));
}
