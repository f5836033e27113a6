import type { Header } from "../../chain/blocks.js";
import type { Logger } from "../../common/log.js";
import type { RpcMeaning } from "../../rpc/dialect.js";
import { expectRpcError } from "../../rpc/error.js";
import type { RequestOptions } from "../../rpc/types.js";
import { AgreedFinality, UNMAINTAINED_AFTER } from "./agreed-finality.js";
import { askWith } from "./block-finder.js";
import type { Headers } from "./headers.js";
import type { ChainAccess } from "./single-endpoint.js";

/** A final block this far above the tip may only be missing from the replica that named the tip. */
const MAX_LAG = 16;
const PROBE_AGAIN_MS = 60_000;
const NO_TAG: RpcMeaning[] = ["tag-unsupported", "method-unsupported", "block-not-yet-known"];
const TAG_OPTIONS: RequestOptions = { urgent: true, attempts: 5, throwOn: NO_TAG };

export interface FinalitySettings {
  /** Outranks the tag. */
  finalityDepth: number | undefined;
  /** Stands in for the tag. */
  fallbackDepth: number;
}

/** Which block is final. It never moves back on one chain. */
export class Finality {
  block: Header | undefined;
  readonly #chain: ChainAccess;
  readonly #headers: Headers;
  readonly #settings: FinalitySettings;
  readonly #logger: Logger;
  readonly #agreed: AgreedFinality | undefined;
  #hasTag = false;
  #tagFailedAt: number | undefined;

  constructor(chain: ChainAccess, headers: Headers, settings: FinalitySettings, logger: Logger) {
    this.#chain = chain;
    this.#headers = headers;
    this.#settings = settings;
    this.#logger = logger;
    if (chain.rpc.handles.length > 1) this.#agreed = new AgreedFinality(chain, headers, settings.fallbackDepth);
  }

  /** Every block is final as soon as it is made. */
  get isInstant(): boolean {
    return !this.#chain.headerSource.finalized && !this.#settings.finalityDepth;
  }

  async refresh(tip: Header, signal: AbortSignal): Promise<void> {
    const finalityDepth = this.isInstant ? 0 : this.#settings.finalityDepth;
    const found =
      finalityDepth === undefined ? await this.#byTag(tip, signal) : await this.#byDepth(tip, finalityDepth, signal);
    if (!this.#isNewer(found) || (await this.#agreed?.isShared(found, signal)) === false) return;
    if (this.#isNewer(found)) this.block = found;
  }

  /** A dev chain can be reset, or taken back past its final block. True if the endpoints no longer have that block. */
  async dropIfOrphaned(tip: Header, signal: AbortSignal): Promise<boolean> {
    const { block } = this;
    if (!block || (block.height <= tip.height && this.#headers.recallHash(tip, block.height) === block.hash))
      return false;
    const found = await this.#headers.tryHeight(block.height, { signal, urgent: true });
    if (found ? found.hash === block.hash : block.height <= tip.height + MAX_LAG) return false;
    this.block = undefined;
    return true;
  }

  #isNewer(block: Header | undefined): block is Header {
    return block !== undefined && block.height > (this.block?.height ?? -1);
  }

  async #byTag(tip: Header, signal: AbortSignal): Promise<Header | undefined> {
    const depth = this.#settings.fallbackDepth;
    const failedAt = this.#tagFailedAt;
    if (failedAt === undefined || Date.now() - failedAt > PROBE_AGAIN_MS) {
      const tagged = await this.#askForTag(signal);
      this.#hasTag ||= tagged !== undefined && (tagged.height > 0 || tip.height < UNMAINTAINED_AFTER);
      // A chain that has the tag can stall, and then no depth is safe.
      if (this.#hasTag) {
        this.#tagFailedAt = undefined;
        if (!this.#agreed || !this.#isNewer(tagged)) return tagged;
        const claim = await this.#agreed.lowestClaim(tip, signal);
        return typeof claim === "number" ? this.#byDepth(tip, claim, signal) : claim;
      }
      if (failedAt === undefined) {
        this.#logger.info(`The endpoints name no finalized block, so blocks count as final at a depth of ${depth}.`);
      }
      this.#tagFailedAt = Date.now();
    }
    return this.#byDepth(tip, depth, signal);
  }

  async #askForTag(signal: AbortSignal, afterOutage = false): Promise<Header | undefined> {
    const { rpc, headerSource } = this.#chain;
    try {
      const block = await headerSource.finalized?.(askWith(rpc, { ...TAG_OPTIONS, signal }));
      return block && this.#headers.remember(block);
    } catch (error) {
      // A rate limit or an outage says nothing about the tag, and what a depth has made final cannot be taken back.
      const { meaning } = expectRpcError(error);
      if (meaning === "rate-limited") return this.#askForTag(signal, afterOutage);
      if (this.#hasTag || afterOutage || NO_TAG.includes(meaning)) return undefined;
      await rpc.request(rpc.dialect.head.method, rpc.dialect.head.params, { signal, urgent: true });
      return this.#askForTag(signal, true);
    }
  }

  async #byDepth(tip: Header, depth: number, signal: AbortSignal): Promise<Header | undefined> {
    const height = tip.height - depth;
    if (height <= (this.block?.height ?? -1)) return undefined;
    const remembered = this.#headers.known(this.#headers.recallHash(tip, height) ?? "");
    if (remembered) return remembered;
    // Where there is no block, or the endpoint's history does not reach, finality waits for the head to move on.
    return this.#headers.tryHeight(height, { signal, urgent: true });
  }
}
