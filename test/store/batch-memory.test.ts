import fc from "fast-check";
import { expect, test } from "vitest";
import { unpackIds } from "../../src/database/batch.js";
import { parseSchema } from "../../src/project/schema.js";
import { Store } from "../../src/store/store.js";

const model = parseSchema("type Item @entity { id: ID! step: Int }", "schema.graphql");

function emptyStore(): Store {
  const source = { find: async () => "[]", walk: async () => ({ rows: "[]" }), tableBytes: async () => 0 };
  return new Store(model, source, { history: "height", multiChain: false, queryLimit: 100, cacheBytes: 2 ** 20 });
}

test("a sealed batch holds its own writes alone, and stays as it is until it is confirmed or discarded", async () => {
  const action = fc.constantFrom("add", "add", "add", "add", "seal", "seal", "seal", "confirm", "confirm", "discard");
  const steps = fc.array(action, { minLength: 60, maxLength: 80 });
  const property = fc.asyncProperty(steps, fc.nat(80), fc.boolean(), async (actions, stopsAppendingAt, reads) => {
    const store = emptyStore();
    let sealed = [];
    let written = new Map<string, string>();
    async function write(id: string, step: number) {
      written.set(id, `${id}\t${step}\t${step + 1}`);
      await store.forHandlers.set("Item", id, { step });
    }
    for (const [step, action] of actions.entries()) {
      store.beginBlock({ stamp: step + 1, time: 0 });
      if (step === stopsAppendingAt && reads) await store.forHandlers.get("Item", "absent");
      if (step >= stopsAppendingAt) for (let times = 0; times < 2; times++) await write("hot", step);
      if (action === "add") await write(`item ${step}`, step);
      if (action === "confirm" && sealed.shift()) store.confirm();
      if (action === "discard") {
        store.discard();
        [sealed, written] = [[], new Map()];
      }
      if (action === "seal") {
        sealed.push({ changes: store.seal().changes.Item, written });
        written = new Map();
      }
      for (const { changes, written } of sealed) {
        expect(changes ? unpackIds(changes.ids) : []).toEqual([...written.keys()]);
        const lines = `${changes?.rows ?? ""}${Buffer.from(changes?.updates ?? [])}`.split("\n").slice(0, -1);
        expect(lines.sort()).toEqual([...written.values()].sort());
      }
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a batch is written into the memory of one that has been confirmed", async () => {
  const store = emptyStore();
  const memories = new Set();
  for (let step = 0; step < 6; step++) {
    await store.forHandlers.set("Item", step, { step });
    memories.add(store.seal().changes.Item.rows.buffer);
    if (step > 0) store.confirm();
  }
  expect(memories.size).toBe(2);
});
