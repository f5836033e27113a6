import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { watchFetch } from "../../src/mapping/background-work.js";
import { erc20Transfers } from "../support/chain.js";
import { onLog, setUp } from "./support.js";

watchFetch();

async function savedInBlock(body: string, env = {}) {
  const saved: unknown[] = [];
  const { run } = setUp({
    sources: [{ handlers: [onLog("handle")] }],
    contents: erc20Transfers({ perBlock: 1 }),
    store: { set: (value) => saved.push(value) },
    code: `const sleep = require("util").promisify(setTimeout); exports.handle = async () => { ${body} };`,
    env,
  });
  await run(1);
  return saved;
}

test.each([
  ["waits for a timer", 'setTimeout(store.set, 20, "row")'],
  [
    "waits for a chain of timers",
    'setTimeout(() => new Promise((go) => setTimeout(go, 5)).then(() => store.set("row")))',
  ],
  [
    "does not wait for a time-out",
    'setTimeout(store.set, 3_600_000, "late").unref(); await sleep(1); store.set("row")',
  ],
])("a block %s", async (_, body) => {
  expect(await savedInBlock(body)).toEqual(["row"]);
});

test("a block waits for a fetch and its body", async () => {
  const server = createServer((_, response) => {
    response.write("r");
    setTimeout(() => response.end("ow"), 20);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close().closeAllConnections());
  const env = { URL: `http://127.0.0.1:${server.address().port}` };
  expect(await savedInBlock("fetch(process.env.URL).then((reply) => reply.text()).then(store.set)", env)).toEqual([
    "row",
  ]);
});

test("a block ends in spite of a loop that polls", async () => {
  onTestFinished(() => void delete globalThis.polls);
  const body =
    "globalThis.polls = true; (function poll() { if (globalThis.polls) setTimeout(poll, store.set(1) && 1); })()";
  expect((await savedInBlock(body)).length).toBeGreaterThan(10);
});
