import { LRUCache } from "lru-cache";
import type { BlockRef, Header } from "../../../chain/blocks.js";
import type { HeaderSource } from "../../../chain/sync.js";
import type { Ask } from "../../../rpc/dialect.js";
import type { RequestOptions } from "../../../rpc/types.js";
import { readHash } from "../manifest/shape.js";
import { heightIn } from "./dialect.js";
import { BadAnswer, present, type Requests } from "./requests.js";

const MAX_HEADERS = 1024;

function headerIn(result: unknown, hash: string): Header | undefined {
  const height = heightIn(result);
  const parentHash = height === undefined ? undefined : readHash((result as { parentHash?: unknown }).parentHash);
  return height === undefined || !parentHash ? undefined : { height, hash, parentHash };
}

export function checkHeader(result: unknown, { height, hash }: BlockRef): Header {
  const header = headerIn(present(result), hash);
  if (header?.height !== height) throw new BadAnswer(`it did not send the header of block ${height}`);
  return header;
}

/** A header does not hold its hash, and chains hash in different ways, so the hash is always asked for first. */
export class SubstrateHeaders implements HeaderSource {
  readonly #requests: Requests;
  readonly #byHash = new LRUCache<string, Header>({ max: MAX_HEADERS });

  constructor(requests: Requests) {
    this.#requests = requests;
  }

  async latest(ask: Ask): Promise<Header | undefined> {
    return this.#named(ask, await ask("chain_getBlockHash", []));
  }

  async finalized(ask: Ask): Promise<Header | undefined> {
    return this.#named(ask, await ask("chain_getFinalizedHead", []));
  }

  async byHeight(ask: Ask, height: number): Promise<Header | undefined> {
    const header = await this.#named(ask, await ask("chain_getBlockHash", [height]));
    return header?.height === height ? header : undefined;
  }

  async byHash(ask: Ask, { height, hash }: BlockRef): Promise<Header | undefined> {
    const header = await this.#named(ask, hash);
    return header?.height === height ? header : undefined;
  }

  async parentHashOf(block: BlockRef, options: RequestOptions): Promise<string> {
    const read = (result: unknown): Header => checkHeader(result, block);
    const known = this.#byHash.get(block.hash);
    return (known ?? (await this.#requests.checked("chain_getHeader", [block.hash], options, read))).parentHash;
  }

  async #named(ask: Ask, named: unknown): Promise<Header | undefined> {
    const hash = readHash(named);
    const header = hash ? headerIn(await ask("chain_getHeader", [hash]), hash) : undefined;
    if (header) this.#byHash.set(header.hash, header);
    return header;
  }
}
