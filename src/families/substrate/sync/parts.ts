import type { BlockPlace, BlockRef, Part, PartName } from "../../../chain/blocks.js";
import type { FetchedParts, PartSource } from "../../../chain/sync.js";
import type { RequestOptions } from "../../../rpc/types.js";
import { runtimeIdOf } from "../items.js";
import { BODY_PART, EVENTS_PART, EXTRINSIC_KIND, HEADER_PART, RUNTIME_PART } from "../protocol.js";
import type { Blocks, Body } from "./blocks.js";
import { checkHeader } from "./headers.js";
import { BadAnswer, bytesIn, type Requests } from "./requests.js";
import type { Runtimes } from "./runtimes.js";

const IN_BODY = [BODY_PART.kind, EXTRINSIC_KIND];

function jsonBytes(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value));
}

export class Parts implements PartSource {
  readonly usualBytes = { runtime: 300, header: 1000, body: 80_000, extrinsic: 80_000, events: 40_000 };
  readonly #requests: Requests;
  readonly #runtimes: Runtimes;
  readonly #blocks: Blocks;

  constructor(requests: Requests, runtimes: Runtimes, blocks: Blocks) {
    this.#requests = requests;
    this.#runtimes = runtimes;
    this.#blocks = blocks;
  }

  async read(place: BlockPlace, wanted: PartName[], options: RequestOptions): Promise<FetchedParts> {
    const { height, hash = await this.#requests.hashAt(height, options) } = place;
    const block = { height, hash };
    const read = (expecting: RequestOptions): Promise<FetchedParts> => this.#read(block, wanted, expecting);
    return this.#requests.whileCanonical(block, options, read);
  }

  /** However many extrinsics are wanted, the whole body is fetched once. */
  weigh(wanted: readonly PartName[], costOf: (kind: string) => number): number {
    const kinds = new Set(wanted.map(({ kind }) => (IN_BODY.includes(kind) ? BODY_PART.kind : kind)));
    return [...kinds].reduce((sum, kind) => sum + costOf(kind), 0);
  }

  async #read(block: BlockRef, wanted: PartName[], options: RequestOptions): Promise<FetchedParts> {
    const { height, hash } = block;
    const wants = (...kinds: string[]): boolean => wanted.some(({ kind }) => kinds.includes(kind));
    const partOf = (name: PartName, bytes: Buffer): Part[] => [{ ...name, height, bytes }];
    const cut = ({ signedBlock, extrinsics }: Body): Part[] =>
      wanted.flatMap((name) => {
        if (name.kind === BODY_PART.kind) return partOf(name, jsonBytes(signedBlock));
        if (name.kind !== EXTRINSIC_KIND) return [];
        if (Number(name.id) >= extrinsics.length) throw new BadAnswer(`its block lacks extrinsic ${name.id}`);
        return partOf(name, bytesIn(extrinsics[Number(name.id)]));
      });
    const header = (result: unknown): Part[] => {
      checkHeader(result, block);
      return partOf(HEADER_PART, jsonBytes(result));
    };
    const [timeMs, ...parts] = await Promise.all([
      wants("time", RUNTIME_PART.kind) ? this.#requests.timeOf(block, options) : undefined,
      wants(RUNTIME_PART.kind)
        ? this.#runtimes
            .versionOf(block, options)
            .then((version) => partOf(RUNTIME_PART, Buffer.from(runtimeIdOf(version))))
        : [],
      wants(HEADER_PART.kind) ? this.#requests.checked("chain_getHeader", [hash], options, header) : [],
      wants(...IN_BODY) ? this.#blocks.body(block, options, cut) : [],
      wants(EVENTS_PART.kind) ? this.#blocks.allEvents(block, options).then((bytes) => partOf(EVENTS_PART, bytes)) : [],
    ]);
    return { block: { ...block, timeMs }, parts: parts.flat() };
  }
}
