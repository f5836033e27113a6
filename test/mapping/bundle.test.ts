import { join } from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { writeFiles } from "../support/cli.js";
import { onBlock, onLog, setUp } from "./support.js";

const sources = [{ handlers: [onBlock("handle")] }];

function withNotes(code: string, options = {}) {
  const notes = [];
  return { notes, ...setUp({ sources, code, store: { note: (value) => notes.push(value) }, ...options }) };
}

test("a reset loads the bundle afresh and empties the cache", async () => {
  const { run, mapping, notes } = withNotes(`let calls = 0;
    exports.handle = async () => { store.note([++calls, await cache.get("seen")]); await cache.set("seen", true); };`);
  await run(1);
  await run(2);
  mapping.reset([], {});
  await run(2);
  expect(notes).toEqual([
    [1, undefined],
    [2, true],
    [1, undefined],
  ]);
});

test("Node's modules and globals work, and process.env is the project's alone", async () => {
  const { run, notes } = withNotes(
    `const cache = "its own"; const { basename } = require("node:path");
    module.exports = { handle: () => store.note([basename(__filename), btoa("a"), cache, process.env, require("process").env, process.cwd()]) };`,
    { env: { KEY: "value" } },
  );
  await run(1);
  expect(notes).toEqual([["index.js", "YQ==", "its own", { KEY: "value" }, { KEY: "value" }, process.cwd()]]);
});

test("chains that take turns each have their own globals", async () => {
  const code = `const atLoad = chainId;
    exports.handle = async () => { await null; globalThis.store.note([atLoad, chainId, await cache.get("id")]); await cache.set("id", chainId); };`;
  const chains = [1, 137].map((chainId) => withNotes(code, { chainId }));
  for (const height of [1, 2]) for (const chain of chains) await chain.run(height);
  expect(chains.map(({ notes }) => notes.flat().join())).toEqual(["1,1,,1,1,1", "137,137,,137,137,137"]);
});

test("each source's handlers come from its own mapping file", async () => {
  const mappingFile = join(writeFiles({ "other.js": "exports.handle = () => store.note('other');" }), "other.js");
  const { run, notes } = withNotes("exports.handle = () => store.note('main');", {
    sources: [...sources, { ...sources[0], mappingFile }],
  });
  await run(1);
  expect(notes).toEqual(["main", "other"]);
});

test("a failure names the handler, block and transaction, and the place in the source", async () => {
  const source = `interface Unused { field: string }\n\nexport async function handle(): Promise<void> {\n  throw new Error("no luck");\n}`;
  const { code } = transformSync(source, {
    loader: "ts",
    format: "cjs",
    sourcemap: "inline",
    sourcefile: "src/token.ts",
  });
  const { run, chain, root } = setUp({ sources: [{ handlers: [onLog("handle")] }], code });
  const error = await run(3).catch((failure) => failure);
  expect(error.code).toBe("handler-failed");
  expect(error.message).toContain(
    `handle failed on chain 1, in block 3, transaction ${chain.transactions(3)[0].hash}, log 0`,
  );
  expect(error.message).toContain("Error: no luck");
  expect(error.message).toContain(`${root}/src/token.ts:4:9`);
  expect(error.message).not.toContain("runBlock");
});

test.each([
  ["throw new Error('at load');", /failed to load[\s\S]*at load/],
  ["exports.handle = (", /failed to load[\s\S]*SyntaxError/],
])("a bundle that cannot run is reported before any block: %s", (code, message) => {
  expect(() => setUp({ sources, code })).toThrow(message);
});

test("a handler that is not exported fails the first block that needs it", async () => {
  const { run } = withNotes("exports.other = () => {};");
  await expect(run(1)).rejects.toThrow(/names the handler "handle".*it exports other/);
});

test("a missing bundle says to build", () => {
  expect(() => setUp({ sources: [{ ...sources[0], mappingFile: "/nowhere/index.js" }] })).toThrow(/chainloom build/);
});
