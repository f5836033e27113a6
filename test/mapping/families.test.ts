import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { pino } from "pino";
import { expect, test } from "vitest";
import type { FamilyRuntime } from "../../src/chain/runtime.js";
import { createMapping } from "../../src/mapping/mapping.js";
import { createMemoryStore } from "../../src/store/memory-store.js";
import { writeFiles } from "../support/cli.js";
import { fakeManifest } from "../support/manifest.js";
import { evmFamily, fakeBlock, onBlock, setUp } from "./support.js";

declare const chainId, api, registry, client;

/** A family whose blocks are lists of words, and which waits for everything. */
const runtime: FamilyRuntime = {
  forChain: ({ manifest, handlers, block }) => ({
    createGlobals: () => ({
      get api() {
        return `words at ${block().height}`;
      },
      registry: "registry",
    }),
    timeAt: async () => 0,
    createMatcher: () => ({
      add: () => false,
      async open({ height, items: words }) {
        await nextTurn();
        const [handler] = handlers.of(manifest.dataSources[0]);
        let at = 0;
        return {
          next: async () => (at < words.length ? nextTurn({ handler, argument: { word: words[at++] } }) : undefined),
          place: () => `block ${height}, word ${at}`,
        };
      },
    }),
  }),
};

function wordChain(handle) {
  globalThis.handleWord = handle;
  const mappingFile = join(writeFiles({ "index.js": "exports.handle = globalThis.handleWord;" }), "index.js");
  const dataSources = [
    { startBlock: 1, assets: {}, mappingFile, handlers: [{ key: 0, name: "handle", kind: "word" }] },
  ];
  const mapping = createMapping({
    manifest: fakeManifest({ chainId: "words-1", dataSources }),
    family: { ...evmFamily, runtime },
    store: createMemoryStore({ entities: [], enums: [], jsonTypes: [] }),
    chain: { watch() {}, async request() {} },
    logger: pino({ enabled: false }),
    env: {},
    onCall() {},
  });
  mapping.reset([], {});
  const segment = { complete: () => undefined, comingAbove: () => [] };
  return (height, words) => mapping.runBlock(fakeBlock(height, words), segment);
}

test("chains of different families share a thread, and each sees its own globals", async () => {
  const seen = [];
  const handle = () => void seen.push([chainId, api._isProvider, globalThis.registry, typeof client]);
  const evm = setUp({ sources: [{ handlers: [onBlock("handle")] }], handlers: { handle } });
  const runWords = wordChain(({ word }) => void seen.push([chainId, word, api, registry, typeof client]));

  await evm.run(1);
  expect(await runWords(7, ["a", "b"])).toBe(2);
  await evm.run(2);
  expect(await runWords(8, [])).toBe(0);

  expect(seen).toEqual([
    ["1", true, undefined, "object"],
    ["words-1", "a", "words at 7", "registry", "undefined"],
    ["words-1", "b", "words at 7", "registry", "undefined"],
    ["1", true, undefined, "object"],
  ]);
});

test("a failure names the place as its family tells it", async () => {
  const run = wordChain(({ word }) => {
    if (word === "b") throw new Error("No.");
  });
  await expect(run(7, ["a", "b", "c"])).rejects.toThrow(
    "The handler handle failed on chain words-1, in block 7, word 2.",
  );
});
