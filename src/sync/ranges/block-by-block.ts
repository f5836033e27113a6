import type { BlockPlace, HeightRange, PackedBlock } from "../../chain/blocks.js";
import type { BlockSource, Claim, RangeAdvice, RangeRequest, RangeSource } from "../../chain/sync.js";
import { ChainloomError } from "../../common/errors.js";
import { BLOCK_UNAVAILABLE } from "../errors.js";
import { memoryOfBlocks } from "../payload/payload.js";
import { retryUntilFound } from "../retry.js";

const FIRST_WIDTH = 16;
const MIN_WIDTH = 4;
/** The blocks that one range reads, and the heights that it may span where most are skipped. */
const MAX_BLOCKS = 64;
const MAX_WIDTH = 10_000;
const RANGES_IN_FLIGHT = 6;
const TARGET_BYTES = 2 * 2 ** 20;

/** The range source of a chain without a range query. The RPC client holds its calls to what each endpoint bears. */
export class BlockByBlock implements RangeSource<unknown> {
  readonly #source: BlockSource<unknown>;
  #width = FIRST_WIDTH;

  constructor(source: BlockSource<unknown>) {
    this.#source = source;
  }

  advise(): RangeAdvice {
    return { width: this.#width, inFlight: RANGES_IN_FLIGHT };
  }

  async read(filter: unknown, request: RangeRequest): Promise<Claim> {
    const { from, signal } = request;
    const upTo = Math.min(request.to, from + this.#width * 2 - 1);
    const located = await this.#locate(filter, { from, to: upTo }, signal);
    // Heights that were skipped so far can give way to a stretch in which every block has to be read.
    const to = located.length > 2 * MAX_BLOCKS ? located[MAX_BLOCKS].height - 1 : upTo;
    const places = located.filter(({ height }) => height <= to);
    const read = await Promise.all(places.map((place) => this.#readBlock(filter, place, signal)));
    const blocks = read.filter(({ count }) => count > 0);

    const fullness = Math.max(places.length / MAX_BLOCKS, memoryOfBlocks(blocks) / TARGET_BYTES);
    const fits = Math.floor((to - from + 1) / fullness);
    this.#width = Math.max(MIN_WIDTH, Math.min(MAX_WIDTH, this.#width * 2, fits));
    return { from, to, blocks, endpoints: [] };
  }

  async #locate(filter: unknown, range: HeightRange, signal: AbortSignal): Promise<BlockPlace[]> {
    const { from, to } = range;
    const located = await this.#source.locate?.(filter, range, { signal, height: to });
    return located ?? Array.from({ length: to - from + 1 }, (_, i) => ({ height: from + i }));
  }

  async #readBlock(filter: unknown, place: BlockPlace, signal: AbortSignal): Promise<PackedBlock> {
    const { height } = place;
    const block = await retryUntilFound(() => this.#source.read(filter, place, { signal, height }), signal);
    if (block?.height === height && block.hash === (place.hash ?? block.hash)) return block;
    throw new ChainloomError(BLOCK_UNAVAILABLE, `No endpoint has block ${height}.`);
  }
}
