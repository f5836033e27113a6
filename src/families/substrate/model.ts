import type { DataModel } from "../../chain/model.js";
import { uniteSelectors } from "../../sync/plan/selectors.js";
import { type Item, isExtrinsicPhase, packItems, positionOf, selects, unpackItems } from "./items.js";
import type { Selector, SubstrateSource } from "./manifest/types.js";
import { EXTRINSIC_KIND, RUNTIME_PART, toHex } from "./protocol.js";

export type Filter = Selector[];

const CONDITIONS = ["kind", "module", "method", "success", "isSigned"] as const;
/** How many of an item's fields are looked for in the keys of state reads. */
const MAX_KEY_FIELDS = 6;
const MAX_KEY_BYTES = 256;

function covers(wide: Selector, narrow: Selector): boolean {
  return CONDITIONS.every((name) => wide[name] === undefined || wide[name] === narrow[name]);
}

const unite = (filters: readonly Filter[]): Filter => uniteSelectors(filters, covers, [...CONDITIONS]);

export const model: DataModel<SubstrateSource, Filter, Item> = {
  filtersOf({ handlers }) {
    const selectors = handlers.filter((handler) => handler.kind !== "block");
    return selectors.length > 0 ? [unite([selectors])] : [];
  },
  unite,
  subtract(wanted, held) {
    // Reading a block costs the same for any filter, so a part of one is not worth asking for.
    return wanted.every((selector) => held.some((other) => covers(other, selector))) ? [] : [wanted];
  },
  heightsOf: (handler) =>
    handler.kind === "block" ? { step: handler.modulo ?? 1, part: RUNTIME_PART.kind } : undefined,
  unpack: ({ bytes }) => unpackItems(bytes),
  matches: (handler, item) => handler.kind !== "block" && selects(handler, item),
  partsRead({ handler }, kind, { items }) {
    if (kind !== EXTRINSIC_KIND || handler.kind === "block") return undefined;
    const phases = new Set(items.filter((item) => selects(handler, item)).map(({ phase }) => phase));
    return [...phases].filter(isExtrinsicPhase).map((index) => ({ kind, id: String(index) }));
  },
  items: {
    pack: (block, items) => ({ ...block, count: items.length, bytes: packItems(items) }),
    selectorOf: (filter) => (item) => filter.some((selector) => selects(selector, item)),
    merge(kept, added) {
      const byPosition = new Map([...added, ...kept].map((item) => [positionOf(item), item]));
      return [...byPosition.values()].sort((a, b) => positionOf(a) - positionOf(b));
    },
    positionOf,
    combine: (filters) => (filters.length > 0 ? [unite(filters)] : []),
  },
  values: {
    eventOf: ({ kind, module, method }) => `${kind} ${module}.${method}`,
    at({ bytes, bounds }, place) {
      const isKey = place + 1 < bounds.length && bounds[place + 1] - bounds[place] <= MAX_KEY_BYTES;
      // With its quotes, a short value is not found inside a longer one.
      return isKey ? `"${toHex(bytes.subarray(bounds[place], bounds[place + 1]))}"` : undefined;
    },
    places: MAX_KEY_FIELDS,
  },
};
