// Who a request is from, and whether it may be served: by key, by address and by rate.

import type { IncomingMessage } from "node:http";
import { isIPv6 } from "node:net";
import { GraphQLError } from "graphql";
import { LRUCache } from "lru-cache";
import proxyAddress from "proxy-addr";
import { ChainloomError, messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { COST_PER_REQUEST, type QuerySettings } from "../settings.js";
import { ApiKeys, digestOf } from "./keys.js";
import { Quota, type QuotaLimits } from "./quota.js";

export interface Client {
  /** The digest of the client's key. */
  digest?: string;
  quota?: Quota;
}

const MAX_CLIENTS = 50_000;

function unauthenticated(message: string): GraphQLError {
  const http = { status: 401, headers: { "www-authenticate": "Bearer" } };
  return new GraphQLError(message, { extensions: { code: "UNAUTHENTICATED", http } });
}

/** One IPv6 customer has a whole /64. Some proxies write a port after the address. */
function networkOf(written: string): string {
  const ipv4 = /^(?:::ffff:)?(\d+\.\d+\.\d+\.\d+)(?::\d+)?$/i.exec(written)?.[1];
  if (ipv4) return ipv4;
  const address = written.replace(/^\[(.*)\](:\d+)?$/, "$1");
  if (!isIPv6(address)) return "unknown";
  const [head, tail = []] = address.split("::").map((part) => part.split(":").filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail];
  return String(groups.slice(0, 4).map((group) => Number.parseInt(group, 16)));
}

function compileTrust(proxies: string[]): (address: string, hop: number) => boolean {
  try {
    return proxyAddress.compile(proxies);
  } catch (error) {
    const advice = "Give addresses, ranges such as 10.0.0.0/8, or loopback.";
    throw new ChainloomError("bad-setting", `--trusted-proxy is not valid (${messageOf(error)}). ${advice}`);
  }
}

export class Gate {
  readonly #quotas = new LRUCache<string, Quota>({ max: MAX_CLIENTS });
  readonly #limits: QuotaLimits | undefined;
  readonly #isTrusted: (address: string, hop: number) => boolean;

  constructor(
    readonly keys: ApiKeys | undefined,
    limits: QuotaLimits | undefined,
    isTrusted: (address: string, hop: number) => boolean,
  ) {
    this.#limits = limits;
    this.#isTrusted = isTrusted;
  }

  /** Counts a request against its key, or else its address. Throws a refusal. A socket counts by its operations. */
  admit(request: IncomingMessage, authorization = request.headers.authorization, count = 1): Client {
    if (!this.keys) return { quota: this.admitAddress(request, count) };
    const key = /^\s*bearer +(\S+)\s*$/i.exec(authorization ?? "")?.[1];
    const digest = key && digestOf(key);
    if (digest && this.keys.has(digest)) return { digest, quota: this.#count(digest, count) };
    this.admitAddress(request);
    throw unauthenticated(key ? "The API key is not valid." : 'Send an API key, as "Authorization: Bearer <key>".');
  }

  /** Counts a request that needs no key. */
  admitAddress(request: IncomingMessage, count = 1): Quota | undefined {
    return this.#limits && this.#count(networkOf(proxyAddress(request, this.#isTrusted) ?? ""), count);
  }

  /** Calls `end` if the client's key is revoked before the returned function is called. */
  watch({ digest }: Client, end: () => void): (() => void) | undefined {
    return digest === undefined ? undefined : this.keys?.watch(digest, end);
  }

  #count(name: string, count: number): Quota | undefined {
    if (!this.#limits) return undefined;
    let quota = this.#quotas.get(name);
    if (!quota) {
      quota = new Quota(this.#limits);
      this.#quotas.set(name, quota);
    }
    quota.admit(count);
    return quota;
  }
}

/** Undefined if the service is open to all, without a limit. */
export async function openGate(settings: QuerySettings, logger: Logger): Promise<Gate | undefined> {
  const { apiKeys, rateLimit, rateLimitCost, trustedProxies, maxConnections, maxQueue } = settings;
  const isTrusted = compileTrust(trustedProxies);
  if (rateLimitCost && !rateLimit)
    throw new ChainloomError("bad-setting", "--rate-limit-cost works only with --rate-limit. Give that too.");
  if (!apiKeys && !rateLimit) return undefined;
  const limits = rateLimit
    ? {
        requestsPerSecond: rateLimit,
        costPerSecond: rateLimitCost ?? rateLimit * COST_PER_REQUEST,
        maxConnections,
        maxQueue,
      }
    : undefined;
  return new Gate(apiKeys ? await ApiKeys.open(apiKeys, logger) : undefined, limits, isTrusted);
}
