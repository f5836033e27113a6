// Runs handlers on blocks that are wholly at hand, in this thread and with no database.

import type { Logger } from "../../common/log.js";
import { createMapping } from "../../mapping/mapping.js";
import type { Mapping, MappingFamily } from "../../mapping/types.js";
import type { ChainManifest, DynamicSource } from "../../project/manifest.js";
import type { HandlerStore } from "../../store/types.js";
import type { ChainBlock, ChainReader, SegmentAhead } from "../../sync/types.js";

/** Answers the handlers' own calls. */
export interface TestEndpoint {
  request: ChainReader["request"];
  /** Whether an error is the chain's answer, such as a revert. Any other fails the block. */
  isAnswer(error: unknown): boolean;
}

export interface HarnessOptions {
  manifest: ChainManifest;
  family: MappingFamily;
  store: HandlerStore;
  logger: Logger;
  env: Record<string, string>;
  endpoint: TestEndpoint;
}

/** Every item is in the block already, so a new source has nothing to wait for. */
const NOTHING_AHEAD: SegmentAhead = {
  complete: () => undefined,
  comingAbove: () => [],
};

export class Harness {
  readonly sources: DynamicSource[] = [];
  readonly mapping: Mapping;
  #failure: unknown;

  constructor({ endpoint, ...options }: HarnessOptions) {
    const chain = {
      watch: () => {},
      request: (method: string, params: unknown[], block?: ChainBlock) =>
        endpoint.request(method, params, block).catch((error) => {
          if (!endpoint.isAnswer(error)) this.#failure ??= error;
          throw error;
        }),
    };
    this.mapping = createMapping({ ...options, chain, onCall: () => {} });
    this.mapping.reset([], {});
  }

  /** Gives the number of handler calls. A call that got no answer fails the block, even if a handler caught it. */
  async run(block: ChainBlock): Promise<number> {
    this.#failure = undefined;
    const calls = await this.mapping.runBlock(block, NOTHING_AHEAD).catch((error) => {
      throw this.#failure ?? error;
    });
    if (this.#failure) throw this.#failure;
    this.sources.push(...this.mapping.takeNewSources());
    return calls;
  }
}
