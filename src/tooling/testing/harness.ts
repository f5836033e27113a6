// Runs handlers on blocks that are wholly at hand, in this thread and with no database.

import type { BlockAccess } from "../../chain/blocks.js";
import type { TestChainOptions, TestEndpoint } from "../../chain/tooling.js";
import { createMapping } from "../../mapping/mapping.js";
import type { Mapping } from "../../mapping/types.js";
import type { DynamicSource } from "../../project/manifest.js";
import type { Params } from "../../rpc/dialect.js";
import type { SegmentAhead } from "../../sync/types.js";

/** Every item is in the block already, so a new source has nothing to wait for. */
const NOTHING_AHEAD: SegmentAhead = {
  complete: () => undefined,
  comingAbove: () => [],
};

export class Harness {
  readonly sources: DynamicSource[] = [];
  readonly mapping: Mapping;
  readonly #endBlock: (height: number) => void;
  readonly #effects: TestChainOptions["effects"];
  #failure: unknown;

  constructor({ endpoint, ...options }: TestChainOptions & { endpoint: TestEndpoint }) {
    const chain = {
      watch: () => {},
      request: (method: string, params: Params, block?: BlockAccess) =>
        endpoint.request(method, params, block).catch((error) => {
          if (!endpoint.isAnswer(error)) this.#failure ??= error;
          throw error;
        }),
    };
    this.#effects = options.effects;
    this.mapping = createMapping({ ...options, chain, onCall: () => {} });
    this.mapping.reset([], {});
    this.#endBlock = (height) => options.store.endBlock({ chainId: options.manifest.chainId, height });
  }

  /** Gives the number of handler calls. A call that got no answer fails the block, even if a handler caught it. */
  async run(block: BlockAccess): Promise<number> {
    this.#failure = undefined;
    const calls = await this.mapping.runBlock(block, NOTHING_AHEAD).catch((error) => {
      throw this.#effects?.takeFailure() ?? this.#failure ?? error;
    });
    this.#failure ??= this.#effects?.takeFailure();
    if (this.#failure) throw this.#failure;
    this.#endBlock(block.height);
    this.sources.push(...this.mapping.takeNewSources());
    return calls;
  }
}
