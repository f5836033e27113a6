// A block takes one call, for its events and its time. Its body is fetched only for a filter of calls, or as a part.

import type { RegisteredTypes } from "@polkadot/types/types";
import { LRUCache } from "lru-cache";
import type { BlockPlace, BlockRef, HeightRange, PackedBlock } from "../../../chain/blocks.js";
import type { BlockSource } from "../../../chain/sync.js";
import { messageOf } from "../../../common/errors.js";
import type { RequestOptions } from "../../../rpc/types.js";
import { undecodable } from "../errors.js";
import { packItems, runtimeIdOf } from "../items.js";
import type { Filter } from "../model.js";
import { createRegistry } from "../scale/registry.js";
import { checkHeader } from "./headers.js";
import { BadAnswer, bytesIn, present, type Requests, TIME_KEY, timeIn } from "./requests.js";
import type { Runtimes } from "./runtimes.js";
import { type FoundEvents, ItemScanner, selected } from "./selection.js";

export const EVENTS_KEY = "0x26aa394eea5630e07c48ae0c9558cef780d41e5e16056765bc8461851072c9d7";
const NO_EVENTS = Buffer.of(0);
const MAX_SELECTIONS = 2;
/** An odd answer may be one node's fault, so each endpoint is asked this often before it is put down to the chain. */
const MAX_DOUBTS = 3;

export interface Body {
  /** As `chain_getBlock` answers. */
  signedBlock: unknown;
  extrinsics: unknown[];
}

export class Blocks implements BlockSource<Filter> {
  readonly #requests: Requests;
  readonly #runtimes: Runtimes;
  readonly #chainTypes: RegisteredTypes;
  readonly #readsCalls: boolean;
  readonly #selections = new LRUCache<string, ItemScanner>({ max: MAX_SELECTIONS });

  constructor(requests: Requests, runtimes: Runtimes, chainTypes: RegisteredTypes, readsCalls: boolean) {
    this.#requests = requests;
    this.#runtimes = runtimes;
    this.#chainTypes = chainTypes;
    this.#readsCalls = readsCalls;
  }

  async locate(_filter: Filter, { from, to }: HeightRange, options: RequestOptions): Promise<BlockRef[]> {
    const heights = Array.from({ length: to - from + 2 }, (_, at) => Math.max(0, from - 1 + at));
    const hashes = await this.#requests.hashesAt(heights, options);
    const blocks = hashes.map((hash, at) => ({ height: heights[at], hash }));
    await this.#requests.ifAvailable(blocks[1], options, (expecting) => this.#runtimes.survey(blocks, expecting));
    return blocks.slice(1);
  }

  async read(filter: Filter, place: BlockPlace, options: RequestOptions): Promise<PackedBlock | undefined> {
    const { height, hash = await this.#requests.hashAt(height, options) } = place;
    const block = { height, hash };
    return this.#requests.ifAvailable(block, options, async (expecting) => {
      const selection = await this.#selectionFor(block, expecting);
      const doubt = this.#doubter();
      const readCalls = (atLeast: number) =>
        this.body(block, expecting, ({ extrinsics }) => {
          if (extrinsics.length < atLeast) throw new BadAnswer(`its block lacks extrinsic ${atLeast - 1}`);
          const calls = decode(doubt, `An extrinsic of block ${height}`, selection, () =>
            selection.calls(filter, extrinsics.map(bytesIn)),
          );
          return { calls, count: extrinsics.length };
        });
      const [{ found, timeMs }, first] = await Promise.all([
        this.#events(filter, block, selection, expecting, (found, timeMs) => ({ found, timeMs })),
        filter.some(({ kind }) => kind === "call") ? readCalls(0) : undefined,
      ]);
      // Only the events show that a body was cut short.
      const body = first && first.count < found.extrinsicCount ? await readCalls(found.extrinsicCount) : first;
      const items = selected(filter, found, body?.calls ?? []);
      return { height, hash, timeMs, count: items.length, bytes: packItems(items) };
    });
  }

  async allEvents(block: BlockRef, options: RequestOptions): Promise<Buffer> {
    return this.#events(
      [],
      block,
      await this.#selectionFor(block, options),
      options,
      (_found, _timeMs, bytes) => bytes,
    );
  }

  body<Result>(block: BlockRef, options: RequestOptions, read: (body: Body) => Result): Promise<Result> {
    return this.#requests.checked("chain_getBlock", [block.hash], options, (signedBlock) => {
      const { header, extrinsics } = Object(Object(present(signedBlock)).block);
      checkHeader(header, block);
      if (!Array.isArray(extrinsics)) throw new BadAnswer("its block has no extrinsics");
      const kept = read({ signedBlock, extrinsics });
      // Frees the answer now, for the same reason as in `Requests.storage`.
      extrinsics.length = 0;
      return kept;
    });
  }

  #events<Kept>(
    filter: Filter,
    block: BlockRef,
    selection: ItemScanner,
    options: RequestOptions,
    keep: (found: FoundEvents, timeMs: number, bytes: Buffer) => Kept,
  ): Promise<Kept> {
    const doubt = this.#doubter();
    return this.#requests.storage(block, [EVENTS_KEY, TIME_KEY], options, ([events, time]) => {
      if (!events) {
        const problem = `it has no events for block ${block.height}`;
        // The inherent that sets the time leaves an event. Only a block without a time may have none.
        if (timeIn(time) > 0) throw new BadAnswer(problem);
        doubt(problem);
      }
      const bytes = events ?? NO_EVENTS;
      const found = decode(doubt, `The events of block ${block.height}`, selection, () =>
        selection.events(filter, bytes),
      );
      return keep(found, timeIn(time), bytes);
    });
  }

  /**
   * Gives a function that throws a `BadAnswer`, so that the call is tried again, until each endpoint could have been
   * asked `MAX_DOUBTS` times.
   */
  #doubter(): (problem: string) => void {
    let left = MAX_DOUBTS * this.#requests.rpc.handles.length;
    return (problem) => {
      if (left-- > 0) throw new BadAnswer(problem);
    };
  }

  async #selectionFor(block: BlockRef, options: RequestOptions): Promise<ItemScanner> {
    const id = runtimeIdOf(await this.#runtimes.versionOf(block, options));
    const description = await this.#runtimes.describe(id, block);
    const known = this.#selections.get(id);
    if (known) return known;
    try {
      const selection = new ItemScanner(id, createRegistry(description, this.#chainTypes), this.#readsCalls);
      this.#selections.set(id, selection);
      return selection;
    } catch (error) {
      throw undecodable(`The metadata of block ${block.height}`, id, error);
    }
  }
}

function decode<Result>(
  doubt: (problem: string) => void,
  what: string,
  { runtime }: ItemScanner,
  run: () => Result,
): Result {
  try {
    return run();
  } catch (error) {
    if (error instanceof BadAnswer) throw error;
    doubt(`its answer does not decode: ${messageOf(error)}`);
    throw undecodable(what, runtime, error);
  }
}
