import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError } from "../common/errors.js";
import type { Logger } from "../common/log.js";
import { addUrlSecrets, publicUrl } from "../common/secrets.js";
import type { Params, RpcDialect } from "./dialect.js";
import { Endpoint } from "./endpoint.js";
import { expectRpcError } from "./error.js";
import { NewHeads } from "./new-heads.js";
import { Router } from "./router.js";
import type { ChainCheck, EndpointOptions, RequestOptions, RpcClient } from "./types.js";

/** How long `connect` waits for the other endpoints' chain ids, once it has one. */
const STRAGGLERS_MS = 500;
/** And for the comparison of their blocks, since the first to answer may be the one on the wrong fork. */
const COMPARING_MS = 5000;
/** How often the endpoints that are not being polled are asked for their heads: while the head moves, and when not. */
const COMPARE_HEADS_MS = { moving: 30_000, still: 3000 };

interface ClientOptions {
  chainId: string;
  dialect: RpcDialect;
  endpoints: EndpointOptions[];
  logger: Logger;
  checkChain?: ChainCheck;
}

function checkUrls(chainId: string, endpoints: EndpointOptions[]): void {
  if (endpoints.length === 0) {
    throw new ChainloomError("no-endpoint", `Chain ${chainId} has no endpoint. Set network.endpoint in its manifest.`);
  }
  for (const [index, { url }] of endpoints.entries()) {
    addUrlSecrets(url);
    if (/^(http|ws)s?:$/.test(URL.parse(url)?.protocol ?? "")) continue;
    const problem = `Endpoint ${index + 1} of chain ${chainId} is not a URL that starts with http, https, ws or wss.`;
    throw new ChainloomError("bad-endpoint", `${problem} Correct network.endpoint.`);
  }
}

/** Two endpoints on one host differ only in parts that cannot be shown, so they get numbers. */
function namesOf(endpoints: EndpointOptions[]): string[] {
  const hosts = endpoints.map(({ url }) => publicUrl(url));
  return hosts.map((host, index) => (hosts.indexOf(host) === hosts.lastIndexOf(host) ? host : `${host} #${index + 1}`));
}

export function createRpcClient(clientOptions: ClientOptions): RpcClient {
  const { chainId, dialect, endpoints: settings, logger, checkChain } = clientOptions;
  checkUrls(chainId, settings);
  const context = {
    chainId,
    dialect,
    logger,
    checkChain,
    hasPeers: settings.length > 1,
    changed(): void {
      for (const { wrongChain } of endpoints) if (wrongChain) mismatch.abort(wrongChain);
      router.wake();
      heads.renew();
    },
    newHead: (header: unknown): void => heads.deliver(header),
  };
  const endpoints = namesOf(settings).map((name, index) => new Endpoint(name, settings[index], context));
  const router = new Router(endpoints, logger);
  const heads = new NewHeads(endpoints, dialect, logger);
  const mismatch = new AbortController();
  let started = false;

  const route: Router["run"] = (wanted, attempt) => {
    if (!started) for (const endpoint of endpoints) void endpoint.check();
    started = true;
    return router.run(wanted, attempt);
  };

  /** Without this, an endpoint that lags or has stopped would pass for the chain's head for as long as it is fastest. */
  function compareHeads(olderThanMs: number): Promise<unknown> {
    const stale = endpoints.filter(
      ({ up, capabilities }) => context.hasPeers && up && capabilities.headAge > olderThanMs,
    );
    return Promise.allSettled(stale.map((endpoint) => endpoint.askHead()));
  }

  async function connect(stop?: AbortSignal): Promise<void> {
    const signal = AbortSignal.any(stop ? [stop, mismatch.signal] : [mismatch.signal]);
    await route({ method: dialect.chainId.call.method, signal }, async () => {});
    const startedAt = performance.now();
    const timeLeft = ({ up, problem, comparing }: Endpoint): number =>
      up || problem ? 0 : startedAt + (comparing ? COMPARING_MS : STRAGGLERS_MS) - performance.now();
    while (!signal.aborted && endpoints.some((endpoint) => timeLeft(endpoint) > 0)) {
      await router.sleep(Math.min(STRAGGLERS_MS, Math.max(...endpoints.map(timeLeft))), signal);
    }
    signal.throwIfAborted();
    await Promise.race([compareHeads(0), sleep(STRAGGLERS_MS, undefined, { ref: false })]);
  }

  async function request(method: string, params: Params, options: RequestOptions = {}): Promise<unknown> {
    const { height } = options;
    const wanted = dialect.asksFor({ method, params });
    const [first, result] = await route(
      { ...options, method, newest: wanted !== undefined },
      async (endpoint, send) => {
        const before = endpoint.head;
        const reply = await send(method, params);
        if (wanted === "head")
          void compareHeads(endpoint.head > before ? COMPARE_HEADS_MS.moving : COMPARE_HEADS_MS.still);
        return [endpoint, reply.result] as const;
      },
    );
    if (result !== null || (height === undefined && wanted !== "final")) return result;
    // Null may only mean that this endpoint lags, has pruned the block, or does not know the tag.
    for (const only of endpoints) {
      if (only === first || !only.up || only.capabilities.isBehind(height ?? 0)) continue;
      const asked = route({ ...options, method, only, attempts: 1 }, (_, send) => send(method, params));
      const other = await asked.catch((error) => void expectRpcError(error));
      if (!other || other.result === null) continue;
      first.dispatcher.stats.ended(true, performance.now());
      return other.result;
    }
    return null;
  }

  return {
    dialect,
    connect,
    request: request as RpcClient["request"],
    route,
    handles: endpoints,
    onNewHead: (listener) => heads.listen(listener),
    get pushesHeads() {
      return heads.active;
    },
    endpoints: () => endpoints.map((endpoint) => endpoint.status()),
    waitingFor: () => router.waitingFor(),
    async close() {
      router.close();
      for (const endpoint of endpoints) endpoint.close();
    },
  };
}
