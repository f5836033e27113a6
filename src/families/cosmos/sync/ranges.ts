// Ranges are scanned, which proves what they hold. Only where nearly every block that is opened has nothing is a
// node's index asked instead, and that answer is a claim, whose gaps `sync/verify` checks against the blocks.

import { LRUCache } from "lru-cache";
import type { Claim, Evidence, RangeAdvice, RangeRequest, RangeSource } from "../../../chain/sync.js";
import type { RpcClient } from "../../../rpc/types.js";
import { EVERYTHING, type Filter, Selection } from "../blocks/selection.js";
import { type CometNode, METAS_PER_CALL } from "./node.js";
import { readBlock, scanRange } from "./scanner.js";
import { searchedTypes, searchHeights } from "./search.js";

const OPENED_PER_RANGE = 40;
const MAX_SCAN_WIDTH = 400;
const RANGES_PER_ENDPOINT = 8;
const SEARCH = { width: 2000, minWidth: 100, inFlight: 2, afterOpened: 200, maxMatchedShare: 0.05 };
/** After an index has failed, so many blocks are scanned before it is tried again, and twice as many each time. */
const FIRST_PAUSE_BLOCKS = 4000;
/** How many heights the recent past spans. */
const MEMORY_BLOCKS = 2000;
const MAX_FILTERS = 64;

/** How a filter has lately fared. */
class Yield {
  #heights = 0;
  #opened = 0;
  #matched = 0;
  #pause = FIRST_PAUSE_BLOCKS;
  #paused = 0;

  get scanWidth(): number {
    const width = (OPENED_PER_RANGE * (this.#heights + 1)) / (this.#opened + 1);
    return Math.min(MAX_SCAN_WIDTH, Math.ceil(width / METAS_PER_CALL) * METAS_PER_CALL);
  }

  get favoursSearch(): boolean {
    return (
      this.#paused <= 0 && this.#opened >= SEARCH.afterOpened && this.#matched < this.#opened * SEARCH.maxMatchedShare
    );
  }

  scanned(heights: number, opened: number, matched: number): void {
    const kept = Math.min(1, MEMORY_BLOCKS / (this.#heights + heights));
    this.#heights = (this.#heights + heights) * kept;
    this.#opened = (this.#opened + opened) * kept;
    this.#matched = (this.#matched + matched) * kept;
    this.#paused -= heights;
  }

  searched(succeeded: boolean): void {
    if (succeeded) this.#pause = FIRST_PAUSE_BLOCKS;
    else if (this.#paused <= 0) [this.#paused, this.#pause] = [this.#pause, 2 * this.#pause];
  }
}

export class Ranges implements RangeSource<Filter> {
  readonly #rpc: RpcClient;
  readonly #node: CometNode;
  readonly #maySearch: boolean;
  readonly #yields = new LRUCache<string, Yield>({ max: MAX_FILTERS, memoMethod: () => new Yield() });
  /** An index has left out what a block has, although it passed its controls. */
  #wasMisled = false;

  constructor(rpc: RpcClient, node: CometNode, maySearch: boolean) {
    this.#rpc = rpc;
    this.#node = node;
    this.#maySearch = maySearch;
  }

  readonly evidence: Evidence<Filter> = {
    everything: EVERYTHING,
    endpoints: () => this.#rpc.handles.filter(({ up }) => up).map(({ name }) => name),
    sample: async (filter, _endpoint, heights, _all, signal) => {
      const selection = new Selection(filter);
      const blocks = await Promise.all(
        heights.map((height) => readBlock(this.#node, selection, { height }, { signal })),
      );
      if (blocks.every(({ count }) => count === 0)) return "unknown";
      this.#wasMisled = true;
      return "missing";
    },
    // The last control of each answer has shown that.
    checkReach: async () => "complete",
    rebuild: (filter, range, signal) => this.#scan(filter, { ...range, signal }),
  };

  advise(filter: Filter): RangeAdvice {
    if (this.#typesToSearch(filter)) return { width: SEARCH.width, inFlight: SEARCH.inFlight };
    return { width: this.#yieldOf(filter).scanWidth, inFlight: RANGES_PER_ENDPOINT * this.#rpc.handles.length };
  }

  async read(filter: Filter, request: RangeRequest): Promise<Claim> {
    const { from, to, signal, avoid, partKinds } = request;
    const types = to - from + 1 >= SEARCH.minWidth && this.#typesToSearch(filter);
    if (types) {
      const effort = ({ name }: { name: string }): number => (avoid?.has(name) ? SEARCH.width : 1);
      const found = await searchHeights(this.#rpc, this.#node, types, { from, to, signal, effort });
      this.#yieldOf(filter).searched(found !== undefined);
      if (found) {
        const selection = new Selection(filter);
        const reads = found.heights.map((height) =>
          readBlock(this.#node, selection, { height }, { signal, partKinds }),
        );
        const blocks = (await Promise.all(reads)).filter(({ count }) => count > 0);
        return { from, to, blocks, endpoints: [found.endpoint] };
      }
    }
    return this.#scan(filter, { ...request, to: Math.min(to, from + MAX_SCAN_WIDTH - 1) });
  }

  async #scan(filter: Filter, { from, to, signal, partKinds }: RangeRequest): Promise<Claim> {
    const { blocks, opened } = await scanRange(this.#node, new Selection(filter), { from, to }, { signal, partKinds });
    this.#yieldOf(filter).scanned(to - from + 1, opened, blocks.length);
    return { from, to, blocks, endpoints: [] };
  }

  #yieldOf(filter: Filter): Yield {
    return this.#yields.memo(JSON.stringify(filter));
  }

  #typesToSearch(filter: Filter): string[] | undefined {
    return this.#maySearch && !this.#wasMisled && this.#yieldOf(filter).favoursSearch
      ? searchedTypes(filter)
      : undefined;
  }
}
