// No bytes is what a call to an account without code gives, and one to a function that returns nothing. It is also
// what some endpoints answer while they cannot read the state, which a handler would take for a failed call.

import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { CallResult } from "../../../chain/sync.js";
import { expectRpcError } from "../../../rpc/error.js";
import type { EndpointHandle, RequestOptions } from "../../../rpc/types.js";

/** The first time that a function gives no bytes, that must outlast a passing fault of the endpoint. */
const PAUSES_MS = [0, 500, 1000, 1500, 2000];
const MAX_SELECTORS = 1024;
const SELECTOR_LENGTH = 10;

/** One try at one endpoint, for the block of the call. */
type Ask = (only: EndpointHandle, method: string, params: unknown[]) => Promise<CallResult>;

export function isEmpty({ outcome }: CallResult): boolean {
  return "result" in outcome && outcome.result === "0x";
}

export class EmptyResults {
  readonly #endpoints: readonly EndpointHandle[];
  /** The functions that some contract really answers with no bytes. */
  readonly #selectors = new LRUCache<string, true>({ max: MAX_SELECTORS });

  constructor(endpoints: readonly EndpointHandle[]) {
    this.#endpoints = endpoints;
  }

  /** `first` has answered this `eth_call` with no bytes. Gives a better answer, if there is one. */
  async review(
    first: EndpointHandle,
    params: unknown[],
    ask: Ask,
    options: RequestOptions,
  ): Promise<CallResult | undefined> {
    const { to, data, input = data } = Object(params[0]);
    if (!to) return undefined;
    const tryAt = (...call: Parameters<Ask>): Promise<CallResult | undefined> =>
      ask(...call).catch((error) => void expectRpcError(error));

    for (const other of this.#endpoints) {
      if (other === first || !other.up || other.lacks("eth_call", options.height)) continue;
      const second = await tryAt(other, "eth_call", params);
      if (second?.lasting) return second;
    }
    const code = await tryAt(first, "eth_getCode", [to, params[1]]);
    if (code && isEmpty(code)) return undefined;
    const selector = String(input).slice(0, SELECTOR_LENGTH);
    for (const pauseMs of PAUSES_MS) {
      await sleep(pauseMs, undefined, { signal: options.signal });
      const again = await tryAt(first, "eth_call", params);
      if (again && !isEmpty(again)) return again;
      if (again && this.#selectors.get(selector)) return undefined;
    }
    this.#selectors.set(selector, true);
    return undefined;
  }
}
