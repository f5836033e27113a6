import type { Logger } from "../common/log.js";
import type { Call, RpcDialect } from "./dialect.js";
import type { Endpoint } from "./endpoint.js";
import { RpcError } from "./error.js";

const RETRY_MS = 2000;

/** Keeps a subscription to new heads on each WebSocket endpoint that is in use, once there is a listener. */
export class NewHeads {
  readonly #endpoints: Endpoint[];
  readonly #newHeads: RpcDialect["newHeads"];
  readonly #logger: Logger;
  readonly #listeners = new Set<(header: unknown) => void>();
  readonly #subscriptions = new Map<Endpoint, { connection: number; active: boolean }>();
  #lastHash: unknown;

  constructor(endpoints: Endpoint[], { newHeads }: RpcDialect, logger: Logger) {
    this.#newHeads = newHeads;
    this.#endpoints = endpoints;
    this.#logger = logger;
  }

  get active(): boolean {
    return [...this.#subscriptions].some(
      ([endpoint, { connection, active }]) => active && endpoint.up && connection === endpoint.connection,
    );
  }

  listen(listener: (header: unknown) => void): () => void {
    this.#listeners.add(listener);
    this.renew();
    return () => this.#listeners.delete(listener);
  }

  renew(): void {
    if (this.#listeners.size === 0 || !this.#newHeads) return;
    for (const endpoint of this.#endpoints) {
      const subscribed = this.#subscriptions.get(endpoint)?.connection === endpoint.connection;
      if (endpoint.canPush && endpoint.up && !subscribed) void this.#subscribe(endpoint, this.#newHeads.subscribe);
    }
  }

  deliver(header: unknown): void {
    const hash = this.#newHeads?.blockIn(header)?.hash;
    if (hash !== undefined && hash === this.#lastHash) return;
    this.#lastHash = hash;
    for (const listener of this.#listeners) listener(header);
  }

  async #subscribe(endpoint: Endpoint, call: Call): Promise<void> {
    const subscription = { connection: endpoint.connection, active: false };
    this.#subscriptions.set(endpoint, subscription);
    try {
      await endpoint.call(call, { urgent: true, subscribes: true });
      subscription.active = true;
    } catch (error) {
      if (!(error instanceof RpcError)) return;
      this.#logger.debug(`${error.message}. Polling for new blocks instead.`);
      if (error.meaning === "method-unsupported" || error.meaning === "unknown") return;
      if (this.#subscriptions.get(endpoint) === subscription) this.#subscriptions.delete(endpoint);
      setTimeout(() => this.renew(), RETRY_MS).unref();
    }
  }
}
