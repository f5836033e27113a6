import type { CallOutcome, PartName } from "../../chain/blocks.js";
import type { CallSource, StateCall } from "../../chain/sync.js";
import type { RequestOptions } from "../../rpc/types.js";
import { makePart, partValue } from "../payload/payload.js";
import type { PartStore } from "./part-store.js";

const CALL = "call";

/** The handlers' own calls. One that is pinned to a block is stored as a part of it. */
export class StateCalls {
  readonly #source: CallSource;
  readonly #store: PartStore;

  constructor(source: CallSource, store: PartStore) {
    this.#source = source;
    this.#store = store;
  }

  async make(call: StateCall, options: RequestOptions): Promise<CallOutcome> {
    const { method, params, block } = call;
    if (!block) return (await this.#source.call(call, options)).outcome;
    const { height, hash, final } = block;
    const name: PartName = { kind: CALL, id: `${method} ${JSON.stringify(params)}` };
    const stored = (await this.#store.open([CALL], height, height, final))(block, name);
    this.#store.count(stored !== undefined, final);
    if (stored) return partValue(stored);
    const { outcome, lasting } = await this.#source.call(call, { ...options, height });
    if (lasting) this.#store.keep(hash, [makePart(height, name, outcome)], final);
    return outcome;
  }
}
