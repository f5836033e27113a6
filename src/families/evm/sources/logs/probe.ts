import { describeFailure } from "../../../../rpc/classify.js";
import { expectRpcError, RpcError } from "../../../../rpc/error.js";
import type { EndpointHandle, RpcClient } from "../../../../rpc/types.js";
import type { RpcLog } from "../../sync/types.js";
import type { Requester } from "../receipts.js";
import { cleanLogs } from "./clean.js";
import { filterOf, GET_LOGS, type Span } from "./query.js";
import type { LogQuery } from "./types.js";

const ATTEMPTS = 5;
const PROBE_BYTES = 48 * 2 ** 20;

export const EVERY_LOG: LogQuery = { topics: [] };

/** The log last seen on any endpoint. */
export interface LastSeen {
  log?: RpcLog;
}

/** Puts questions to one endpoint, in order to check an answer. */
export class Probe {
  readonly endpoint: EndpointHandle;
  readonly lastSeen: LastSeen;
  readonly #rpc: RpcClient;
  readonly #signal: AbortSignal | undefined;

  constructor(rpc: RpcClient, endpoint: EndpointHandle, lastSeen: LastSeen, signal: AbortSignal | undefined) {
    this.lastSeen = lastSeen;
    this.#rpc = rpc;
    this.endpoint = endpoint;
    this.#signal = signal;
  }

  readonly ask = (async (method, params, options) => {
    const route = { method, only: this.endpoint, signal: this.#signal, urgent: true, attempts: ATTEMPTS };
    const throwOn = ["range-too-wide", "too-many-results", "response-too-large", "method-unsupported"] as const;
    const reply = await this.#rpc.route({ ...route, throwOn: [...throwOn, ...(options?.throwOn ?? [])] }, (_, send) =>
      send(method, params, { maxBytes: PROBE_BYTES }),
    );
    return reply.result;
  }) as Requester;

  async logs(query: LogQuery, span: Span): Promise<RpcLog[]> {
    const cleaned = cleanLogs(await this.ask(GET_LOGS, [filterOf(query, span)]), span.from, span.to);
    if (typeof cleaned === "string") throw badReply(this.endpoint, cleaned);
    this.lastSeen.log ??= cleaned.logs.at(-1);
    return cleaned.logs;
  }
}

export function badReply(endpoint: EndpointHandle, detail: string): RpcError {
  return new RpcError("server-error", describeFailure(endpoint.name, "server-error", GET_LOGS, detail));
}

/** Undefined if the endpoint will not answer such a question. A passing failure is thrown, so that the check is redone. */
export async function unlessRefused<Result>(question: Promise<Result>): Promise<Result | undefined> {
  try {
    return await question;
  } catch (thrown) {
    const error = expectRpcError(thrown);
    const passing = error.notDelivered || error.meaning === "rate-limited" || error.meaning === "quota-exhausted";
    if (passing || error.meaning === "history-pruned") throw error;
    return undefined;
  }
}
