import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { BigDecimal } from "../../src/common/decimal.js";
import { connect } from "../../src/database/connection.js";
import { createEffectTable } from "../../src/database/effects.js";
import { effects as step } from "../../src/database/setup/format-2/effects.js";
import { Effects } from "../../src/mapping/effects/effects.js";
import { createTestIndexer } from "../../src/tooling/testing/index.js";
import { layoutOf } from "../query/api/fixture.js";
import { manifest, writeProject } from "../service/support.js";
import { TOKEN } from "../support/chain.js";
import { createDatabase, hasPostgres } from "../support/database.js";

function open(table?) {
  const effects = new Effects(pino({ level: "silent" }), table);
  const call = async (input, fetcher, options?) =>
    effects.call({ name: "price", input, fetcher, options }, { track: (work) => work });
  return Object.assign(call, { effects });
}

const VALUES = [
  undefined,
  null,
  "1",
  1,
  1n,
  Number.NaN,
  BigDecimal("1e-30"),
  new Date(1),
  Buffer.from([1]),
  "\0\ud800",
  [1, undefined],
  { $bigint: "1" },
  { $$bigint: "1", $: [{ $ref: 2n }] },
  JSON.parse('{"__proto__": {"a": 1}}'),
];

test.skipIf(!hasPostgres)("two nodes agree on one answer, and any value comes back as it was", async () => {
  const database = await createDatabase();
  const connections = await Promise.all([1, 2].map(() => connect(database.target)));
  onTestFinished(async () => {
    await Promise.all(connections.map((connection) => connection.close()));
    await database.drop();
  });
  const layout = { ...layoutOf("type Item @entity { id: ID! }"), schema: "public" };
  await connections[0].exec(step.ddl(layout));
  const [first, second] = connections.map((connection) => open(createEffectTable(connection, layout)));

  const slow = first("race", async () => {
    await second("race", () => "second");
    return "first";
  });
  expect(await slow).toBe("second");

  expect(await Promise.all(VALUES.map((value) => first(value, (input) => input)))).toEqual(VALUES);
  expect(await Promise.all(VALUES.map((value) => second(value, () => "asked again")))).toEqual(VALUES);
  expect(await first({ a: 1, b: 2 }, () => 1)).toBe(await second({ b: 2, a: 1 }, () => 2));

  await connections[0].exec("drop table _effects");
  await expect(first("new", () => 1)).rejects.toThrow();
  expect(first.effects.takeFailure()).toMatchObject({ code: "42P01" });
});

test.each([
  [new Map(), () => 1, {}, 'The input of the effect "price" holds a Map'],
  [1, () => new Response(), {}, 'The answer of the effect "price" holds a Response'],
  [1, () => "x".repeat(2 ** 24), {}, "over 16 MB"],
  [1, "fetchPrice", {}, "a name, an input and a function"],
  [1, () => 1, { rateLimit: 0 }, "must be a number above 0"],
  [1, () => 1, { retry: 1 }, "There are: concurrency"],
  [1, () => new Promise(() => {}), { retries: 0, timeoutMs: 1 }, "no answer within 1 ms"],
])("mistake %# is named", (input, fetcher, options, message) =>
  expect(open()(input, fetcher, options)).rejects.toThrow(message),
);

test("fetches keep to their rate, and a failure is not stored", async () => {
  const effect = open();
  const starts = await Promise.all([1, 2, 3, 4, 5].map((n) => effect(n, () => performance.now(), { rateLimit: 50 })));
  expect(starts[4] - starts[1]).toBeGreaterThan(40);
  const fetcher = vi.fn().mockRejectedValueOnce(new Error("down")).mockResolvedValue("up");
  await expect(effect(6, fetcher, { retries: 0 })).rejects.toMatchObject({ code: "effect-failed" });
  expect(await effect(6, fetcher)).toBe("up");
});

test("a test mocks an effect, and one that is not mocked fails the run", async () => {
  const project = writeProject({
    "project.yaml": manifest({}),
    "dist/index.js": `exports.handleTransfer = async ({ params }) => {
      try {
        await store.set("Account", "a", { received: await effect("price", params.value, (value) => -value) });
      } catch {}
    };`,
  });
  const indexer = await createTestIndexer({ project, build: false });
  async function received() {
    await indexer.chain().log({ event: "Transfer", params: [TOKEN, TOKEN, 5n] });
    return (await indexer.store.get("Account", "a")).received;
  }
  await expect(received()).rejects.toThrow("indexer.mockEffect");
  for (const [mock, expected] of [
    [7n, 7n],
    [(value) => value * 2n, 10n],
    [(_, fetch) => fetch(), -5n],
  ]) {
    indexer.mockEffect("price", mock);
    expect(await received()).toBe(expected);
  }
});
