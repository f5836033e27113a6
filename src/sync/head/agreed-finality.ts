// With several endpoints, a block is final only if each of them says so.

import type { Header } from "../../chain/blocks.js";
import type { EndpointHandle } from "../../rpc/types.js";
import type { Headers } from "./headers.js";
import { askOnly, type ChainAccess } from "./single-endpoint.js";

/** A chain this long whose tag still names the first block does not maintain the tag. */
export const UNMAINTAINED_AFTER = 10_000;
/** A final block this close to the head may be the latest block of a replica. */
const MAX_DOUBTFUL_LAG = 2;

export class AgreedFinality {
  readonly #chain: ChainAccess;
  readonly #headers: Headers;
  readonly #depth: number;
  /** How far each endpoint's final block was below its head when it last named one. */
  readonly #lags = new Map<EndpointHandle, number>();

  constructor(chain: ChainAccess, headers: Headers, depth: number) {
    this.#chain = chain;
    this.#headers = headers;
    this.#depth = depth;
  }

  /** The lowest block that an endpoint calls final or, where that cannot be believed, the depth to go by. */
  async lowestClaim(tip: Header, signal: AbortSignal): Promise<Header | number | undefined> {
    const { handles } = this.#chain.rpc;
    const claims = await Promise.all(handles.map((endpoint) => this.#claimOf(endpoint, tip, signal)));
    const [lowest] = claims.filter((claim) => claim !== undefined).sort((a, b) => a.height - b.height);
    const silent = handles.filter((_, index) => !claims[index]);
    // One that calls its latest block final is believed only if the others do so too.
    const isDoubtful = claims.every(
      (claim, index) => !claim || (this.#lags.get(handles[index]) ?? 0) <= MAX_DOUBTFUL_LAG,
    );
    if (!lowest || silent.length === 0 || !isDoubtful) return lowest;
    const depth = Math.max(...silent.map((endpoint) => this.#lags.get(endpoint) ?? this.#depth));
    return tip.height - depth < lowest.height ? depth : lowest;
  }

  /** False if an endpoint has another block at that height. The endpoints are then checked against each other. */
  async isShared({ height, hash }: Header, signal: AbortSignal): Promise<boolean> {
    const others = this.#chain.rpc.handles.filter((endpoint) => endpoint.up && !endpoint.served(hash));
    const hashes = await Promise.all(
      others.map((each) => askOnly(this.#chain, each, (one) => one.hashAt(height), signal)),
    );
    if (hashes.every((other) => other === undefined || other === hash)) return true;
    await Promise.all(this.#chain.rpc.handles.map((endpoint) => endpoint.recheck()));
    return false;
  }

  async #claimOf(endpoint: EndpointHandle, tip: Header, signal: AbortSignal): Promise<Header | undefined> {
    if (!endpoint.up) return undefined;
    // The head is read first, so that a block that arrives in between cannot pass for a lag.
    const claim = await askOnly(
      this.#chain,
      endpoint,
      async (one) => ({ head: await one.headHeight(), block: await one.finalized() }),
      signal,
    );
    if (!claim?.block) return undefined;
    const final = this.#headers.remember(claim.block);
    // One that has stopped, is still syncing or does not maintain the tag must not hold the others back.
    if (claim.head < tip.height - this.#depth || (final.height === 0 && claim.head > UNMAINTAINED_AFTER))
      return undefined;
    this.#lags.set(endpoint, Math.max(0, claim.head - final.height));
    return final;
  }
}
