import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../../../common/backoff.js";
import { ChainloomError } from "../../../../common/errors.js";
import { hideSecrets, publicUrl } from "../../../../common/secrets.js";
import { onAbort } from "../../../../rpc/abort.js";
import { createHttpTransport } from "../../../../rpc/http.js";
import { type Response, type Transport, tooLarge } from "../../../../rpc/transport.js";
import type { BulkSettings } from "../../manifest/types.js";

const MAX_REPLY_BYTES = 64 * 2 ** 20;
const SILENCE_MS = 30_000;
/** The statuses of a service that is busy, and how long it is waited for before RPC takes over. */
const BUSY = [429, 503, 529];
const MAX_BUSY_MS = 15_000;
const MAX_TRIES = 5;
const FIRST_WAIT_MS = 200;
const MAX_QUOTE = 200;

/** Requests to a bulk service, with the proxies, compression and care for secrets that RPC has. */
export class BulkHttp {
  readonly name: string;
  readonly #settings: BulkSettings;
  readonly #transports = new Map<string, Transport>();

  constructor(settings: BulkSettings) {
    this.name = publicUrl(settings.url);
    this.#settings = settings;
  }

  /** A GET, or with a query a POST. Gives the body, parsed if it is JSON. Too large a reply is a `TransportError`. */
  async request(path: string, query: object | undefined, signal: AbortSignal): Promise<unknown> {
    const giveUpAt = performance.now() + MAX_BUSY_MS;
    for (let tries = 1; ; tries++) {
      const response = await this.#send(path, query, signal);
      const { status, headers, body } = response;
      if (status >= 200 && status < 300) return body;
      const askedMs = Number(response.retryAfter ?? (status === 429 && headers?.["x-ratelimit-reset"])) * 1000;
      const waitMs = askedMs || backoffMs(tries - 1, FIRST_WAIT_MS, MAX_BUSY_MS);
      if (!BUSY.includes(status) || tries >= MAX_TRIES || performance.now() + waitMs > giveUpAt)
        throw this.#errorOf(response);
      await sleep(waitMs, undefined, { signal });
    }
  }

  #errorOf({ status, body }: Response): Error {
    const { service, token } = this.#settings;
    if (status === 413) return tooLarge(MAX_REPLY_BYTES);
    if (status === 401) {
      const problem = `${this.name} ${token ? "does not accept the token" : "asks for a token"}.`;
      return new ChainloomError("bad-setting", `${problem} Correct network.${service}, or remove it to use RPC alone.`);
    }
    const said = hideSecrets(typeof body === "string" ? body : JSON.stringify(body));
    const quote = said.slice(0, MAX_QUOTE).replace(/[\s\p{Cc}]+/gu, " ");
    return new Error(`HTTP ${status} ${quote}${status === 404 ? `; check network.${service}` : ""}`.trim());
  }

  #send(path: string, query: object | undefined, signal: AbortSignal): Promise<Response> {
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const { response, cancel } = this.#transportFor(path).send({
        id: 0,
        body: query ? JSON.stringify(query) : "",
        maxBytes: MAX_REPLY_BYTES,
        onProgress: () => timer.refresh(),
      });
      const timer = setTimeout(() => giveUp(new Error(`no answer for ${SILENCE_MS / 1000} seconds`)), SILENCE_MS);
      const unlisten = onAbort(signal, () => giveUp(signal.reason));
      function end(): void {
        clearTimeout(timer);
        unlisten();
      }
      function giveUp(reason: unknown): void {
        end();
        cancel();
        reject(reason);
      }
      void response.then(resolve, reject).finally(end);
    });
  }

  #transportFor(path: string): Transport {
    const { token } = this.#settings;
    const url = new URL(this.#settings.url);
    url.pathname = `${url.pathname.replace(/\/+$/, "")}/${path}`;
    const headers = token ? { authorization: `Bearer ${token}` } : undefined;
    const transport = this.#transports.get(path) ?? createHttpTransport({ url: url.href, headers });
    this.#transports.set(path, transport);
    return transport;
  }
}
