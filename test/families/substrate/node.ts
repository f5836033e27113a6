// Serves a TestChain as a Substrate node does, with real metadata. The runtime is upgraded from metadata version 13.

import { EVENTS_KEY } from "../../../src/families/substrate/sync/blocks.js";
import { NUMBER_KEY, TIME_KEY } from "../../../src/families/substrate/sync/requests.js";
import { Encoder } from "../../../src/families/substrate/tooling/testing/encoder.js";
import type { StorageMock, SubstrateBlockSpec } from "../../../src/families/substrate/tooling/testing/specs.js";
import { quantity, type TestChain, word } from "../../support/chain.js";
import { Refusal, serveChain } from "../../support/rpc-server.js";
import { loadRuntime } from "./runtimes.js";

/** This block installs the second runtime, and is the last that the first one runs. */
export const UPGRADE = 20;

export const runtimes = await Promise.all(
  ["v13/kusama", "v14/kusama"].map(async (name) => {
    const runtime = await loadRuntime(name);
    return { ...runtime, encoder: new Encoder(runtime) };
  }),
);

const installedAt = (height) => runtimes[height >= UPGRADE ? 1 : 0];
export const runtimeOf = (height) => installedAt(height - 1);
export const hashOf = (chain: TestChain, height) => (height === 0 ? word(chain.chainId) : chain.hash(height));

function littleEndian(value, size) {
  return `0x${Buffer.from(word(value).slice(2), "hex").reverse().toString("hex", 0, size)}`;
}

interface Contents {
  /** As for `chainloom/testing`. The timestamp's inherent is put before its calls. */
  block(height: number): SubstrateBlockSpec;
  /** The arguments of `mockStorage`, for the state after a block. */
  storage?(height: number): StorageMock[];
  /** A pruned node has the state of only so many final blocks. */
  keptStates?: number;
}

export function serveSubstrate(chain: TestChain, contents: Contents, options = {}) {
  const blocks = new Map();
  const headerOf = (height) => ({
    parentHash: height === 0 ? word(0) : hashOf(chain, height - 1),
    number: quantity(height),
    stateRoot: chain.hash(height),
    extrinsicsRoot: word(0),
    digest: { logs: [] },
  });

  function blockAt(height) {
    if (!blocks.has(chain.hash(height))) {
      const { encoder } = runtimeOf(height);
      const timeMs = chain.time(height) * 1000;
      const { calls = [], ...spec } = contents.block(height);
      const inherent = { module: "timestamp", method: "set", args: [timeMs] };
      const { events, extrinsics } = encoder.block({ ...spec, calls: [inherent, ...calls] });
      const stored = contents.storage?.(height).map((mock) => encoder.storage(mock)) ?? [];
      const state = new Map([
        [EVENTS_KEY, events],
        [TIME_KEY, littleEndian(timeMs, 8)],
        [NUMBER_KEY, littleEndian(height, 4)],
        ...stored,
      ]);
      blocks.set(chain.hash(height), { extrinsics, state });
    }
    return blocks.get(chain.hash(height));
  }

  function answer({ method, params }, head) {
    function find(hash) {
      const height = hash ? (hash === hashOf(chain, 0) ? 0 : chain.locate(hash)?.height) : head;
      return height <= head ? height : undefined;
    }
    function withState(hash) {
      const height = find(hash);
      if (height === undefined)
        throw new Refusal(4003, `Client error: UnknownBlock: Header was not found in the database: ${hash}`);
      if (height > chain.finalized - (contents.keptStates ?? Number.POSITIVE_INFINITY)) return height;
      throw new Refusal(4003, `Client error: Api called for an unknown Block: State already discarded for ${hash}`);
    }
    const hashAt = (height = head) => (height <= head ? hashOf(chain, height) : null);
    const ifKnown = (hash, make) => (find(hash) === undefined ? null : make(find(hash)));
    const methods = {
      chain_getBlock: (hash) =>
        ifKnown(hash, (height) => ({
          block: { header: headerOf(height), extrinsics: blockAt(height).extrinsics },
          justifications: null,
        })),
      chain_getBlockHash: (heights) =>
        Array.isArray(heights) ? heights.map((height) => hashAt(height)) : hashAt(heights),
      chain_getFinalizedHead: () => hashAt(Math.max(0, head - chain.finality)),
      chain_getHeader: (hash) => ifKnown(hash, headerOf),
      state_call(name, _input, hash) {
        if (name === "AccountNonceApi_account_nonce") return littleEndian(withState(hash), 4);
        throw new Refusal(4003, `Client error: Execution failed: Other: Exported method ${name} is not found`);
      },
      state_getKeysPaged: (prefix, count, after, hash) =>
        [...blockAt(withState(hash)).state.keys()]
          .filter((key) => key.startsWith(prefix) && key > after)
          .sort()
          .slice(0, count),
      state_getMetadata: (hash) => installedAt(withState(hash)).hex,
      state_getRuntimeVersion: (hash) => ({
        ...installedAt(withState(hash)).version,
        apis: [["0xbc9d89904f5b923f", 1]],
      }),
      state_queryStorageAt(keys, hash) {
        const { state } = blockAt(withState(hash));
        return [{ block: hash, changes: keys.map((key) => [key, state.get(key) ?? null]) }];
      },
      system_chain: () => "Kusama",
      system_properties: () => ({ ss58Format: 2, tokenDecimals: 12, tokenSymbol: "KSM" }),
    };
    if (!methods[method]) throw new Refusal(-32601, "Method not found");
    return methods[method](...params);
  }

  const push = () => ({ method: "chain_newHead", params: { subscription: "0x1", result: headerOf(chain.head) } });
  return serveChain(chain, { ...options, protocol: { answer, subscribe: "chain_subscribeNewHeads", push } });
}
