import type { RpcMeaning } from "../../../../rpc/dialect.js";
import { expectRpcError } from "../../../../rpc/error.js";
import type { EndpointHandle, Reply, Send, SendOptions } from "../../../../rpc/types.js";

export const TRACE_FILTER = "trace_filter";
/** A node can be restarted or replaced behind its address. */
const REFUSAL_TRUSTED_MS = 300_000;
/** Providers turn away the methods that a plan lacks in any of these ways. */
const REFUSALS: RpcMeaning[] = ["method-unsupported", "unauthorized", "quota-exhausted"];

/** Which methods of tracing each endpoint offers, as far as its answers have shown. */
export class TraceMethods {
  readonly #refusedAt = new Map<string, number>();
  readonly #answered = new Set<string>();

  mayOffer({ name }: EndpointHandle, method: string): boolean {
    const refusedAt = this.#refusedAt.get(`${name} ${method}`);
    return refusedAt === undefined || performance.now() - refusedAt > REFUSAL_TRUSTED_MS;
  }

  forget({ name }: EndpointHandle, methods: readonly string[]): void {
    for (const method of methods) this.#refusedAt.delete(`${name} ${method}`);
  }

  /** Wraps `send` so that it learns from the answers. */
  watch({ name }: EndpointHandle, send: Send): Send {
    return async (method, params, options?: SendOptions): Promise<Reply> => {
      const key = `${name} ${method}`;
      try {
        const reply = await send(method, params, { ...options, optional: true });
        this.#answered.add(key);
        return reply;
      } catch (thrown) {
        const { meaning, notDelivered } = expectRpcError(thrown);
        const isRefusal = REFUSALS.includes(meaning) || (meaning === "unknown" && !this.#answered.has(key));
        if (isRefusal && !notDelivered) this.#refusedAt.set(key, performance.now());
        throw thrown;
      }
    };
  }
}
