import { setImmediate as nextTurn } from "node:timers/promises";
import type { BlockPlace, Part, PartName } from "../../../../chain/blocks.js";
import type { FetchedParts, PartSource } from "../../../../chain/sync.js";
import { messageOf } from "../../../../common/errors.js";
import type { Logger } from "../../../../common/log.js";
import type { RequestOptions } from "../../../../rpc/types.js";
import { makePart, partKey, partValue } from "../../../../sync/payload/payload.js";
import { BLOCK, HEADER } from "../../sync/block.js";
import { fieldsOf, isTransactionGroup } from "../../sync/field-groups.js";
import type { EvmParts } from "../parts.js";
import type { EvmBulkSource } from "./source.js";
import type { Row } from "./types.js";

/** For fewer blocks, RPC is as quick. */
const MIN_BLOCKS = 4;
const GROUP_BYTES = 512;
const REST_MS = 30_000;

interface Batch {
  heights: number[];
  kinds: Set<string>;
  found: Promise<Map<string, Part[]>>;
}

function isGroup({ kind }: PartName): boolean {
  return fieldsOf(kind) !== undefined;
}

/** The part that a group is taken from, or else the same part. */
function wholeOf(name: PartName): PartName {
  if (!isGroup(name)) return name;
  return isTransactionGroup(name.kind) ? { kind: "transaction", id: name.id } : HEADER;
}

function wholesOf(names: readonly PartName[]): PartName[] {
  return [...new Map(names.map(wholeOf).map((name) => [partKey(name), name])).values()];
}

/**
 * Gets the groups of fields that ranges did not bring along, as before handlers were seen to read them. Blocks that
 * are asked for together make one request. What no bulk source has for that very hash is taken from RPC's answer.
 */
export class BulkParts implements PartSource {
  readonly usualBytes: PartSource["usualBytes"];
  readonly #sources: EvmBulkSource[];
  readonly #rpcParts: EvmParts;
  readonly #logger: Logger;
  readonly #restsUntil = new Map<EvmBulkSource, number>();
  #batch: Batch | undefined;

  constructor(sources: EvmBulkSource[], rpcParts: EvmParts, logger: Logger) {
    this.usualBytes = rpcParts.usualBytes;
    this.#sources = sources;
    this.#rpcParts = rpcParts;
    this.#logger = logger;
  }

  weigh(wants: readonly PartName[], costOf: (kind: string) => number): number {
    if (!this.#source()) return this.#rpcParts.weigh(wholesOf(wants), costOf);
    const others = wants.filter((want) => !isGroup(want));
    return (wants.length - others.length) * GROUP_BYTES + this.#rpcParts.weigh(others, costOf);
  }

  async read(place: BlockPlace, wants: PartName[], options: RequestOptions): Promise<FetchedParts | undefined> {
    const { height, hash } = place;
    const groups = wants.filter(isGroup);
    if (groups.length === 0) return this.#rpcParts.read(place, wants, options);
    const offered = hash ? (await this.#join(height, groups, options)).get(hash) : undefined;
    const byKey = new Map(offered?.map((part) => [partKey(part), part]));
    const found = groups.flatMap((name) => byKey.get(partKey(name)) ?? []);
    const lacking = wants.filter((name) => !byKey.has(partKey(name)));
    if (hash && lacking.length === 0) return { block: { height, hash }, parts: found };

    const fetched = await this.#rpcParts.read(place, wholesOf(lacking), options);
    if (!fetched) return undefined;
    const wholes = new Map(fetched.parts.map((part) => [partKey(part), part]));
    // A full block stands in for any group.
    const taken = wholes.has(BLOCK.kind)
      ? []
      : lacking.filter(isGroup).flatMap((name) => {
          const whole = wholes.get(partKey(wholeOf(name)));
          if (!whole) return [];
          const row = partValue<Row | null>(whole);
          return makePart(
            height,
            name,
            row && Object.fromEntries(fieldsOf(name.kind)?.map((at) => [at, row[at]]) ?? []),
          );
        });
    const asked = new Set(wants.map(partKey));
    return { ...fetched, parts: [...found, ...taken, ...fetched.parts.filter((part) => asked.has(partKey(part)))] };
  }

  #source(): EvmBulkSource | undefined {
    return this.#sources.find((source) => performance.now() >= (this.#restsUntil.get(source) ?? 0));
  }

  #join(height: number, groups: PartName[], { signal }: RequestOptions): Batch["found"] {
    if (!this.#batch) {
      const wanted = { heights: [], kinds: new Set<string>() };
      const found = nextTurn().then(() => {
        this.#batch = undefined;
        return this.#fetch(wanted, signal ?? new AbortController().signal);
      });
      this.#batch = { ...wanted, found };
    }
    this.#batch.heights.push(height);
    for (const { kind } of groups) this.#batch.kinds.add(kind);
    return this.#batch.found;
  }

  /** Never rejects, since RPC can answer. */
  async #fetch({ heights, kinds }: Omit<Batch, "found">, signal: AbortSignal): Batch["found"] {
    const source = this.#source();
    if (!source || heights.length < MIN_BLOCKS) return new Map();
    heights.sort((a, b) => a - b);
    const range = { from: heights[0], to: heights[heights.length - 1] };
    const found = await source.readParts([...kinds], range, signal).catch((error) => {
      this.#logger.debug(`${source.name} failed (${messageOf(error)}). Fields are read over RPC meanwhile.`);
      return new Map<string, Part[]>();
    });
    if (found.size === 0 && !signal.aborted) this.#restsUntil.set(source, performance.now() + REST_MS);
    return found;
  }
}
