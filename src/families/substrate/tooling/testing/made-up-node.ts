import { createHash } from "node:crypto";
import type { BlockRef } from "../../../../chain/blocks.js";
import { ChainloomError } from "../../../../common/errors.js";
import { toQuantity } from "../../../../common/quantity.js";
import type { Params } from "../../../../rpc/dialect.js";
import type { Route, Send } from "../../../../rpc/types.js";
import { util } from "../../polkadot.js";
import { toHex } from "../../protocol.js";
import type { RuntimeDescription } from "../../scale/registry.js";
import { EVENTS_KEY } from "../../sync/blocks.js";
import { type Endpoints, TIME_KEY } from "../../sync/requests.js";

export interface MadeUpBlock {
  height: number;
  timeMs: number;
  runtime: RuntimeDescription;
  events: string;
  extrinsics: string[];
}

const NO_HASH = `0x${"0".repeat(64)}`;

/** Answers as a node would whose newest block is the one last made up. It has no other. */
export class MadeUpNode implements Endpoints {
  readonly handles = { length: 0 };
  readonly storage = new Map<string, string>();
  readonly mocks = new Map<string, (params: unknown[]) => unknown>();
  #methods: Record<string, (...params: never[]) => unknown> = {};
  #hash = NO_HASH;

  add({ height, timeMs, runtime, events, extrinsics }: MadeUpBlock): BlockRef {
    const header = {
      parentHash: this.#hash,
      number: toQuantity(height),
      stateRoot: NO_HASH,
      extrinsicsRoot: NO_HASH,
      digest: { logs: [] },
    };
    const hash = toHex(createHash("sha256").update(JSON.stringify(header)).digest());
    this.#hash = hash;
    this.storage.set(EVENTS_KEY, events).set(TIME_KEY, toHex(util.bnToU8a(timeMs, { bitLength: 64 })));
    this.#methods = {
      chain_getBlock: () => ({ block: { header, extrinsics: [...extrinsics] } }),
      chain_getBlockHash: () => hash,
      chain_getHeader: () => header,
      rpc_methods: () => ({ methods: [...Object.keys(this.#methods), ...this.mocks.keys()] }),
      state_getKeysPaged: (prefix: string, count: number, after: string) =>
        [...this.storage.keys()]
          .filter((key) => key.startsWith(prefix) && key > after)
          .sort()
          .slice(0, count),
      state_getMetadata: () => toHex(runtime.metadata),
      state_getRuntimeVersion: () => runtime.version,
      state_getStorage: (key: string) => this.storage.get(key) ?? null,
      state_queryStorageAt: (keys: string[]) => [
        { block: hash, changes: keys.map((key) => [key, this.storage.get(key) ?? null]) },
      ],
      system_chain: () => runtime.chain,
      system_properties: () => runtime.properties,
    };
    return { height, hash };
  }

  async request<Result>(method: string, params: Params): Promise<Result> {
    const mock = this.mocks.get(method);
    if (mock) return (await mock(Object.values(params))) as Result;
    if (Object.hasOwn(this.#methods, method))
      return this.#methods[method](...(Object.values(params) as never[])) as Result;
    throw new ChainloomError("bad-test", `A handler called ${method}. Answer it with mockRequest("${method}", ...).`);
  }

  route<Result>(_route: Route, attempt: (endpoint: { name: string }, send: Send) => Promise<Result>): Promise<Result> {
    const send: Send = async (method, params) => ({
      result: await this.request(method, params),
      bytes: 0,
      milliseconds: 0,
    });
    return attempt({ name: "The made-up chain" }, send);
  }
}
