// What to do after a call has failed: where and when to try again, and when to give up.
import { backoffMs } from "../common/backoff.js";
import { describeFailure } from "./classify.js";
import type { Endpoint } from "./endpoint.js";
import { RpcError, TOO_BIG } from "./error.js";
import type { Route, RpcMeaning } from "./types.js";

const FIRST_DELAY_MS = 20;
const DELAY_GROWTH = 1.6;
const MAX_DELAY_MS = 5000;
const THROTTLED_DELAY_MS = 100;
/**
 * How often an endpoint must repeat a refusal before it is believed: behind a load balancer, the next node may have
 * what this one lacks.
 */
const CONFIRMATIONS = 5;
const CONFIRMATIONS_OF_A_GUESS = 10;
/** A node this far past a block that it does not have will not get it any more. */
const LONG_PAST_BLOCKS = 1024;

const LACKING: RpcMeaning[] = ["block-not-yet-known", "history-pruned", "method-unsupported", "tag-unsupported"];
const LASTING: RpcMeaning[] = ["history-pruned", "method-unsupported", "tag-unsupported", "unauthorized"];

const ADVICE: Partial<Record<RpcMeaning, string>> = {
  unauthorized: "Check the key in the endpoint's URL or headers.",
  redirected: "Put the address that it has moved to under network.endpoint.",
  "quota-exhausted": "Raise the plan's limit, or add another endpoint under network.endpoint.",
  "history-pruned": "Add an archive endpoint under network.endpoint, or start from a later block.",
  "method-unsupported": "Add an endpoint that offers it under network.endpoint.",
};

interface Failure {
  error: RpcError;
  /** In a row with this meaning, and in all. */
  repeats: number;
  count: number;
  notBefore: number;
}

/** One message for what is wrong with each endpoint. The first error gives it its meaning. */
function combine(errors: RpcError[]): RpcError {
  const advice = new Set(errors.flatMap(({ meaning }) => ADVICE[meaning] ?? []));
  const message = [...errors.map((error) => `${error.message}.`), ...advice].join(" ");
  return new RpcError(errors[0].meaning, message, errors[0]);
}

/** The failures of one call. */
export class Attempts {
  readonly startedAt = performance.now();
  total = 0;
  /** The call has timed out once, so it may be slow on any endpoint, and is given the full time-out. */
  patient = false;
  readonly #route: Route;
  readonly #endpoints: Endpoint[];
  readonly #failures = new Map<Endpoint, Failure>();
  #latest: RpcError | undefined;

  constructor(route: Route, endpoints: Endpoint[]) {
    this.#route = route;
    this.#endpoints = endpoints;
  }

  failuresOn(endpoint: Endpoint): number {
    return this.#failures.get(endpoint)?.count ?? 0;
  }

  notBefore(endpoint: Endpoint): number {
    return this.#failures.get(endpoint)?.notBefore ?? 0;
  }

  /** Throws if the call should not be tried again. */
  failed(endpoint: Endpoint, error: RpcError): void {
    const { meaning } = error;
    const { throwOn = [], attempts = Number.POSITIVE_INFINITY } = this.#route;
    const earlier = this.#failures.get(endpoint);
    const count = (earlier?.count ?? 0) + 1;
    const repeats = earlier?.error.meaning === meaning ? earlier.repeats + 1 : 1;
    this.#failures.set(endpoint, {
      error,
      count,
      repeats,
      notBefore: performance.now() + delayOf(endpoint, error, count),
    });
    this.#latest = error;
    this.patient ||= meaning === "timeout";

    if (meaning === "execution-failed" || (throwOn.includes(meaning) && !LACKING.includes(meaning))) throw error;
    if (++this.total >= attempts) throw error;
    const expected = [...this.#failures.values()].find((failure) => throwOn.includes(failure.error.meaning));
    if (expected && this.#endpoints.every((other) => !other.up || this.#failures.has(other))) throw expected.error;
    this.#throwIfHopeless();
  }

  /** No endpoint is in use. Throws if the call should not wait for one. */
  foundNone(): void {
    this.#throwIfHopeless();
    const { throwOn = [], attempts = Number.POSITIVE_INFINITY, only } = this.#route;
    const problems = this.#endpoints.flatMap((endpoint) => endpoint.problem ?? []);
    if (problems.length < this.#endpoints.length) return;
    const expected = problems.some(({ meaning }) => throwOn.includes(meaning));
    if (only || expected || ++this.total > attempts)
      throw new RpcError(problems[0].meaning, combine(problems).message, { notDelivered: true });
  }

  /** What holds the call up. */
  describe(): string | undefined {
    const errors = this.#endpoints.flatMap((endpoint) => this.#errorOf(endpoint) ?? []);
    return errors.length > 0 ? combine(errors).message : undefined;
  }

  #errorOf(endpoint: Endpoint): RpcError | undefined {
    return endpoint.up ? this.#failures.get(endpoint)?.error : endpoint.problem;
  }

  #throwIfHopeless(): void {
    if (performance.now() - this.startedAt < (this.#route.patienceMs ?? 0)) return;
    const verdicts = this.#endpoints.map((endpoint) => this.#verdict(endpoint));
    if (!verdicts.every((verdict) => verdict !== undefined)) return;
    if (this.#endpoints.every((endpoint) => endpoint.wrongChain)) throw this.#endpoints[0].wrongChain;
    throw combine(verdicts.sort((a, b) => Number(b === this.#latest) - Number(a === this.#latest)));
  }

  /** Why this endpoint will never answer the call, if that is so. */
  #verdict(endpoint: Endpoint): RpcError | undefined {
    if (endpoint.hopeless) return endpoint.problem;
    const failure = this.#failures.get(endpoint);
    if (!failure) return undefined;
    const { error, repeats } = failure;
    const { method, height = Number.POSITIVE_INFINITY } = this.#route;
    if (LASTING.includes(error.meaning) || TOO_BIG.includes(error.meaning)) {
      return repeats >= CONFIRMATIONS ? error : undefined;
    }
    if (repeats < CONFIRMATIONS_OF_A_GUESS) return undefined;
    if (error.meaning === "block-not-yet-known" && height < endpoint.head - LONG_PAST_BLOCKS) {
      const detail = `it is at block ${endpoint.head}, but does not have block ${height}`;
      return new RpcError("history-pruned", describeFailure(endpoint.name, "history-pruned", method, detail));
    }
    return error.meaning === "unknown" && !endpoint.dialect.readsChainData(method) ? error : undefined;
  }
}

function delayOf(endpoint: Endpoint, { meaning, hint }: RpcError, count: number): number {
  const first = meaning === "rate-limited" ? THROTTLED_DELAY_MS : FIRST_DELAY_MS;
  const learned = backoffMs(count - 1, first, MAX_DELAY_MS, DELAY_GROWTH);
  const configured = LACKING.includes(meaning) ? undefined : endpoint.options.sync?.backoffMillis;
  return Math.max(configured ?? learned, hint.waitMs ?? 0);
}
