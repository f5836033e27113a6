// A plain replay of the canonical blocks, one event at a time, with nothing cached and nothing ever undone.
import { createRequire } from "node:module";
import { type FamilyKit, ROOT_ADDRESS } from "../contract/kit.js";
import type { TestChain } from "../support/chain.js";

export const handlers = createRequire(import.meta.url)("./handlers.cjs");

const HOLDS = { "=": [0], "!=": [-1, 1], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1] };

function plainStore() {
  const tables = { Cell: new Map(), Note: new Map(), Step: new Map(), Tally: new Map() };
  const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
  return {
    tables,
    get: (entity, id) => tables[entity].get(id),
    set: (entity, id, row) => tables[entity].set(id, row),
    remove: (entity, id) => tables[entity].delete(id),
    getByFields: (entity, [[field, operator, value]], { limit, offset, orderBy }) =>
      [...tables[entity].values()]
        .filter((row) => HOLDS[operator].includes(compare(row[field], value)))
        .sort((a, b) => compare(a[orderBy], b[orderBy]) || compare(a.id, b.id))
        .slice(offset, offset + limit),
  };
}

/** What a contract returns, which differs by block and by fork. Undefined where it reverts. */
export function stateOf(chain: TestChain, height: number, key: number): string | undefined {
  return (height + key) % 5 ? chain.hash(height).slice(0, 8) + key.toString(16).padStart(2, "0") : undefined;
}

/** A chain's blocks that reach a handler, each with its events. Sources depend on no row, so this needs no store. */
export function handledBlocks(kit: FamilyKit, chain: TestChain, endBlock: number) {
  const sourceOf = (address: string) => (kit.keyed || address === ROOT_ADDRESS ? address : "any child");
  const watched = new Set([ROOT_ADDRESS]);
  const blocks = [];
  for (let height = 1; height <= endBlock; height++) {
    const events = [];
    for (const log of chain.logs(height)) {
      if (!watched.has(sourceOf(log.address))) continue;
      const event = handlers.eventOf(chain.chainId, height, Number(log.logIndex), log.data);
      if (event.operation === 6) watched.add(sourceOf(handlers.childAddress(event.argument % 6)));
      events.push({ ...event, fact: Number(kit.facts[Math.floor(event.argument / 1000)](chain, height, log, event)) });
    }
    if (events.length > 0) blocks.push({ chainId: chain.chainId, height, time: chain.time(height) * 1000, events });
  }
  return { blocks, sources: watched.size - 1 };
}

/** The rows after these blocks, and every version of every cell with the height or time at which it began and ended. */
export async function replay(blocks, pointOf: (block) => number) {
  const store = plainStore();
  const versions = [];
  const newest = new Map();
  for (const block of blocks) {
    const before = new Map(store.tables.Cell);
    for (const event of block.events) await handlers.apply(store, () => {}, event);
    for (const id of new Set([...before.keys(), ...store.tables.Cell.keys()])) {
      const row = store.tables.Cell.get(id);
      if (row === before.get(id)) continue;
      const last = newest.get(id);
      const point = Math.max(pointOf(block), last?.to ?? last?.from ?? 0);
      if (last) last.to ??= point;
      if (!row) continue;
      newest.set(id, { id, value: row.value, from: point, to: null });
      versions.push(newest.get(id));
    }
  }
  const [cells, notes, steps, tallies] = Object.values(store.tables).map((table) => [...table.values()]);
  return { cells, notes, steps, tallies, versions };
}
