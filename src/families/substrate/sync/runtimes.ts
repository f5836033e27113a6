// Which runtime ran a block, and its metadata. That is the runtime in the state of the block's parent.

import { LRUCache } from "lru-cache";
import type { BlockRef } from "../../../chain/blocks.js";
import { RpcError } from "../../../rpc/error.js";
import type { RequestOptions } from "../../../rpc/types.js";
import { runtimeIdOf } from "../items.js";
import { toHex } from "../protocol.js";
import type { RuntimeDescription, RuntimeVersion } from "../scale/registry.js";
import { readCount, skipCompact } from "../scale/skip.js";
import type { SubstrateHeaders } from "./headers.js";
import { BadAnswer, bytesIn, present, type Requests } from "./requests.js";

/** More than are ever read ahead of the handlers. */
const MAX_KNOWN_BLOCKS = 20_000;
const MAX_DESCRIPTIONS = 16;
/** The id of the runtime API `Metadata`. From its version 2 on, it offers metadata later than version 14. */
const METADATA_API = "0x37e397fc7c91f5e4";
const LATER_METADATA = [16, 15];

export function versionIn(result: unknown): RuntimeVersion {
  const version = present(result) as RuntimeVersion;
  const isSound = typeof version.specName === "string" && Number.isInteger(version.specVersion);
  if (!isSound) throw new BadAnswer("its answer is not a runtime's version");
  return version;
}

function checkMetadata(bytes: Buffer): Buffer {
  if (bytes.toString("latin1", 0, 4) !== "meta") throw new BadAnswer("its answer is not metadata");
  return bytes;
}

export class Runtimes {
  readonly #requests: Requests;
  readonly #headers: SubstrateHeaders;
  /** By the hash of a block that it ran. */
  readonly #versions = new LRUCache<string, RuntimeVersion>({ max: MAX_KNOWN_BLOCKS });
  readonly #descriptions = new LRUCache<string, Promise<RuntimeDescription>>({ max: MAX_DESCRIPTIONS });

  constructor(requests: Requests, headers: SubstrateHeaders) {
    this.#requests = requests;
    this.#headers = headers;
  }

  async versionOf(block: BlockRef, options: RequestOptions): Promise<RuntimeVersion> {
    const known = this.#versions.get(block.hash);
    if (known) return known;
    const version = await this.installedAt(await this.#parentOf(block, options), options);
    this.#versions.set(block.hash, version);
    return version;
  }

  /**
   * Learns the runtimes of all but the first of these consecutive blocks. Versions only rise, so a range with the same
   * one at both ends has no other.
   */
  async survey(blocks: BlockRef[], options: RequestOptions): Promise<void> {
    const at = (index: number): Promise<RuntimeVersion> => this.installedAt(blocks[index], options);
    const bisect = async (from: number, first: RuntimeVersion, to: number, last: RuntimeVersion): Promise<void> => {
      if (to - from > 1 && runtimeIdOf(first) !== runtimeIdOf(last)) {
        const middle = (from + to) >> 1;
        const between = await at(middle);
        await Promise.all([bisect(from, first, middle, between), bisect(middle, between, to, last)]);
        return;
      }
      for (let index = from; index <= to; index++)
        this.#versions.set(blocks[index + 1].hash, index < to ? first : last);
    };
    const lastParent = blocks.length - 2;
    const [first, last] = await Promise.all([at(0), at(lastParent)]);
    await bisect(0, first, lastParent, last);
  }

  installedAt({ height, hash }: BlockRef, options: RequestOptions): Promise<RuntimeVersion> {
    return this.#requests.checked("state_getRuntimeVersion", [hash], { ...options, height }, versionIn);
  }

  /** `block` is one that the runtime ran. Many blocks wait for one answer, so none of them can abort it. */
  describe(id: string, block: BlockRef): Promise<RuntimeDescription> {
    const known = this.#descriptions.get(id);
    if (known) return known;
    const description = this.#fetch(block, {
      urgent: true,
      throwOn: ["block-not-yet-known"],
      height: block.height - 1,
    });
    this.#descriptions.set(id, description);
    description.catch(() => this.#descriptions.delete(id));
    return description;
  }

  async #parentOf(block: BlockRef, options: RequestOptions): Promise<BlockRef> {
    return block.height === 0
      ? block
      : { height: block.height - 1, hash: await this.#headers.parentHashOf(block, options) };
  }

  async #fetch(block: BlockRef, options: RequestOptions): Promise<RuntimeDescription> {
    const { rpc } = this.#requests;
    const [version, parent, chain, properties] = await Promise.all([
      this.versionOf(block, options),
      this.#parentOf(block, options),
      rpc.request<string>("system_chain", [], { urgent: true }),
      rpc.request<object | null>("system_properties", [], { urgent: true }),
    ]);
    const offersLater = version.apis?.some(([api, apiVersion]) => api === METADATA_API && apiVersion >= 2);
    const metadata =
      (offersLater && (await this.#laterMetadata(parent.hash, options))) ||
      (await this.#requests.checked("state_getMetadata", [parent.hash], options, (result) =>
        checkMetadata(bytesIn(result)),
      ));
    return { chain, properties: properties ?? {}, version, metadata };
  }

  /** Only these describe the runtime's APIs, which `api.call` offers. */
  async #laterMetadata(hash: string, given: RequestOptions): Promise<Buffer | undefined> {
    const options: RequestOptions = { ...given, throwOn: ["block-not-yet-known", "method-unsupported", "unknown"] };
    const read = (result: unknown): Buffer | undefined => {
      const option = bytesIn(result);
      if (option[0] !== 1) return undefined;
      const metadata = option.subarray(skipCompact(option, 1));
      if (metadata.length !== readCount(option, 1)) throw new BadAnswer("the metadata is cut short");
      return checkMetadata(metadata);
    };
    try {
      for (const version of LATER_METADATA) {
        const params = ["Metadata_metadata_at_version", toHex(Uint8Array.of(version, 0, 0, 0)), hash];
        const metadata = await this.#requests.checked("state_call", params, options, read);
        if (metadata) return metadata;
      }
    } catch (error) {
      if (!(error instanceof RpcError) || error.meaning === "block-not-yet-known") throw error;
    }
    return undefined;
  }
}
