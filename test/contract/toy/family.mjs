// The smallest chain family: whole blocks of named events, named params, and headers without a time.
// It is plain JavaScript, so that the handlers' thread can load it.
import { FAMILIES } from "../../../dist/families/index.js";
import { orphaned } from "../../../dist/sync/errors.js";
import { askWith } from "../../../dist/sync/head/block-finder.js";
import { emptyBlock } from "../../../dist/sync/payload/blocks.js";
import { makePart } from "../../../dist/sync/payload/payload.js";

/** A filter is a sorted list of event names. */
const model = {
  filtersOf: ({ handlers }) => handlers.flatMap(({ event }) => (event ? [[event]] : [])),
  unite: (filters) => [...new Set(filters.flat())].sort(),
  subtract: (wanted, held) => (wanted.every((name) => held.includes(name)) ? [] : [wanted]),
  heightsOf: ({ kind, modulo }) => (kind === "block" ? { step: modulo ?? 1, part: "time" } : undefined),
  unpack: ({ bytes }) => JSON.parse(bytes),
  matches: (handler, { name }) => handler.event === name,
};

const dialect = {
  chainId: { call: { method: "network", params: {} }, read: (name) => name },
  head: { method: "header", params: { tag: "latest" } },
  blockMethod: "header",
  newHeads: { subscribe: { method: "watch", params: {} }, blockIn: (header) => ({ ...header, isHead: true }) },
  blockIn: ({ method, params }, header) =>
    method === "header" && header ? { ...header, isHead: params.tag === "latest" } : undefined,
  asksFor: ({ params }) => ({ latest: "head", final: "final" })[params.tag],
  readsChainData: (method) => method !== "state",
  meaningOf: (_, { message }) => (message === "nix" ? "block-not-yet-known" : undefined),
};

function connect(rpc, { network }) {
  const header = async (ask, params) => (await ask("header", params)) ?? undefined;
  return {
    headers: {
      latest: (ask) => header(ask, { tag: "latest" }),
      finalized: network.forks ? (ask) => header(ask, { tag: "final" }) : undefined,
      byHeight: (ask, height) => header(ask, { height }),
      byHash: (ask, { hash }) => header(ask, { hash }),
      pushed: (message) => message,
    },
    blocks: {
      locate: (_, { from, to }, options) => askWith(rpc, options)("filled", { from, to }),
      async read(filter, { height, hash }, options) {
        const block = await rpc.request("block", { height, hash }, options);
        if (!block) return undefined;
        if (!block.events.some(({ name }) => filter.includes(name))) return emptyBlock(block);
        return { ...emptyBlock(block), count: block.events.length, bytes: Buffer.from(JSON.stringify(block.events)) };
      },
    },
    parts: {
      async read({ height, hash }, wanted, options) {
        const block = await rpc.request("block", { height, hash }, options);
        if (!block) throw orphaned({ height, hash });
        const parts = wanted.filter(({ kind }) => kind !== "time").map((name) => makePart(height, name, block.seal));
        return { block, parts };
      },
    },
    calls: {
      async call({ method, params, block }, options) {
        const result = await rpc.request(method, { ...params, hash: block.hash }, options);
        if (result === null) throw orphaned(block);
        return { outcome: { result }, lasting: true };
      },
    },
    bulk: network.bulk,
  };
}

function forChain({ manifest, handlers, chain, block: current }) {
  function createMatcher() {
    const active = new Set(manifest.dataSources.flatMap((source) => handlers.of(source)));
    function* triggersIn(block) {
      for (const [index, event] of block.items.entries()) {
        for (const handler of [...active].filter(({ spec }) => spec.event === event.name)) {
          yield { handler, argument: { ...event, index, block, handlerKey: handler.spec.key } };
        }
      }
    }
    return {
      add(template, { startBlock }) {
        const before = active.size;
        for (const handler of handlers.of(template)) active.add(handler);
        chain.watch(template.name, undefined, startBlock);
        return active.size > before;
      },
      open(block) {
        const triggers = triggersIn(block);
        return { next: () => triggers.next().value, place: () => `block ${block.height}` };
      },
    };
  }
  return { createMatcher, createGlobals: () => ({ state: (key) => chain.request("state", { key }, current()) }) };
}

const parts = {
  model,
  sync: { dialect, finalityDepth: () => 8, connect },
  runtime: { forChain },
  manifest: {
    readSourceArgs: () => ({}),
    fingerprint: ({ handlers }) => ({ handlers: handlers.map(({ event }) => event), decoding: [] }),
  },
};
const family = Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, async () => part]));
FAMILIES.push({ name: "toy", blockGlobals: ["state"], templates: [], load: async () => ({ family }) });
