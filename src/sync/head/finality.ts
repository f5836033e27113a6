import type { Logger } from "../../common/log.js";
import { expectRpcError } from "../../rpc/error.js";
import type { RequestOptions, RpcClient, RpcMeaning } from "../../rpc/types.js";
import { AgreedFinality, UNMAINTAINED_AFTER } from "./agreed-finality.js";
import { type AnyBlock, type Header, type Headers, headerOf } from "./headers.js";

/** Blocks behind the head that count as final on an endpoint without the `finalized` tag, by chain id. */
const DEPTHS: Record<string, number> = {
  1: 96, // Ethereum: three epochs
  10: 900, // OP Mainnet: half an hour, for its batches to be final on Ethereum
  56: 100, // BNB Smart Chain
  100: 48, // Gnosis: three epochs
  137: 256, // Polygon PoS, which has reorganised 157 blocks
  314: 900, // Filecoin
  1337: 64, // Local chains
  8453: 900, // Base
  17000: 96, // Holesky
  31337: 64, // Anvil and Hardhat
  42161: 7200, // Arbitrum One: half an hour
  43114: 16, // Avalanche C-Chain
  80002: 256, // Polygon Amoy
  84532: 900, // Base Sepolia
  421614: 7200, // Arbitrum Sepolia
  11155111: 96, // Sepolia
  11155420: 900, // OP Sepolia
};
const DEFAULT_DEPTH = 256;
/** A final block this far above the tip may only be missing from the replica that named the tip. */
const LONGEST_LAG = 16;
const PROBE_AGAIN_MILLIS = 60_000;
const NO_TAG: RpcMeaning[] = ["tag-unsupported", "method-unsupported", "block-not-yet-known"];
const TAG_OPTIONS: RequestOptions = { urgent: true, attempts: 5, throwOn: NO_TAG };

export interface FinalitySettings {
  chainId: string;
  /** Outranks the tag. */
  finalityDepth: number | undefined;
  /** Stands in for the tag. */
  blockConfirmations: number | undefined;
}

/** The depth at which blocks count as final where no tag says so. */
export function defaultDepth({ chainId, blockConfirmations }: Omit<FinalitySettings, "finalityDepth">): number {
  return blockConfirmations ?? DEPTHS[chainId] ?? DEFAULT_DEPTH;
}

/** Which block is final. It never moves back on one chain. */
export class Finality {
  block: Header | undefined;
  readonly #rpc: RpcClient;
  readonly #headers: Headers;
  readonly #settings: FinalitySettings;
  readonly #logger: Logger;
  readonly #agreed: AgreedFinality | undefined;
  #hasTag = false;
  #tagFailedAt: number | undefined;

  constructor(rpc: RpcClient, headers: Headers, settings: FinalitySettings, logger: Logger) {
    this.#rpc = rpc;
    this.#headers = headers;
    this.#settings = settings;
    this.#logger = logger;
    if (rpc.handles.length > 1) this.#agreed = new AgreedFinality(rpc, headers, defaultDepth(settings));
  }

  async refresh(tip: Header, signal: AbortSignal): Promise<void> {
    const { finalityDepth } = this.#settings;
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
    const found = await this.#headers.tryHeight(block.height, false, { signal, urgent: true });
    if (found ? headerOf(found).hash === block.hash : block.height <= tip.height + LONGEST_LAG) return false;
    this.block = undefined;
    return true;
  }

  #isNewer(block: Header | undefined): block is Header {
    return block !== undefined && block.height > (this.block?.height ?? -1);
  }

  async #byTag(tip: Header, signal: AbortSignal): Promise<Header | undefined> {
    const depth = defaultDepth(this.#settings);
    const failedAt = this.#tagFailedAt;
    if (failedAt === undefined || Date.now() - failedAt > PROBE_AGAIN_MILLIS) {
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
    try {
      const options = { ...TAG_OPTIONS, signal };
      const block = await this.#rpc.request<AnyBlock | null>("eth_getBlockByNumber", ["finalized", false], options);
      return block?.hash ? this.#headers.remember(block) : undefined;
    } catch (error) {
      // A rate limit or an outage says nothing about the tag, and what a depth has made final cannot be taken back.
      const { meaning } = expectRpcError(error);
      if (meaning === "rate-limited") return this.#askForTag(signal, afterOutage);
      if (this.#hasTag || afterOutage || NO_TAG.includes(meaning)) return undefined;
      await this.#rpc.request("eth_blockNumber", [], { signal, urgent: true });
      return this.#askForTag(signal, true);
    }
  }

  async #byDepth(tip: Header, depth: number, signal: AbortSignal): Promise<Header | undefined> {
    const height = tip.height - depth;
    if (height <= (this.block?.height ?? -1)) return undefined;
    const remembered = this.#headers.known(this.#headers.recallHash(tip, height) ?? "");
    if (remembered) return remembered;
    // Where there is no block, or the endpoint's history does not reach, finality waits for the head to move on.
    const block = await this.#headers.tryHeight(height, false, { signal, urgent: true });
    return block && this.#headers.remember(block);
  }
}
