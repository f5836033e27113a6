// What a family's blocks and filters mean to sync. Both threads load it, so it does no I/O and imports no RPC code.

import type { Source } from "../project/manifest.js";
import type { BlockContents, PackedBlock, PartName } from "./blocks.js";

/** A method's type, so that a model of one kind of item is also a model of unknown ones. */
export type ItemTest<Item> = { test(item: Item): boolean }["test"];

/** A handler in its data source or template. */
export interface SourceHandler<Of extends Source = Source> {
  handler: Of["handlers"][number];
  /** Whether the source, or some child of the template, takes the items with this key. See `ItemKeys`. */
  takesKey(key: string | undefined): boolean;
}

/**
 * A `Filter` is plain JSON that says which items to fetch. The cache is keyed by it. A family that can only read whole
 * blocks gives just the required members, and can use a list of event names as its filter.
 */
export interface DataModel<Of extends Source = Source, Filter = unknown, Item = unknown> {
  /** What a source's handlers need, or nothing if they need no items. For a template, that of any child. */
  filtersOf(source: Of): Filter[];
  /** The narrowest single filter that selects all that these do. */
  unite(filters: readonly Filter[]): Filter;
  /** Filters for what `wanted` selects and `held` does not. `[wanted]`, the same object, is always a safe answer. */
  subtract(wanted: Filter, held: Filter): Filter[];
  /**
   * Set for a handler that is given every `step`th height whether or not a filter selects anything there. `part` is
   * fetched for each such block, and may be "time".
   */
  heightsOf(handler: Of["handlers"][number]): { step: number; part: string } | undefined;
  /**
   * For a data source's handler of every height, a filter that selects an item in each block that has work for it. A
   * backfill then skips the other blocks, unless the range sources reject that filter.
   */
  locatorOf?(handler: Of["handlers"][number], source: Of): Filter | undefined;
  /** Gives `BlockContents.items`. */
  unpack(block: PackedBlock): Item[];
  /** Whether a handler's filter takes an item, whatever its key. It only guides fetching ahead. */
  matches(handler: Of["handlers"][number], item: Item): boolean;
  /**
   * The parts of a block that a handler would read if it read `kind` on every call. It only guides fetching ahead.
   * By default that is the part without an id, in each block that the handler is given.
   */
  partsRead?(reader: SourceHandler<Of>, kind: string, block: BlockContents<Item>): PartName[] | undefined;
  /** For a kind of part, the kind without an id that holds it too, as a full block holds its header. */
  readonly widerKinds?: Readonly<Record<string, string>>;
  /** Absent where a packed block is the same whatever filter selected it. */
  readonly items?: ItemAlgebra<Filter, Item>;
  /** Absent where a template's children all need the same items, which are then fetched from the start. */
  readonly keys?: ItemKeys<Of, Filter, Item>;
  /** Without it, only calls that are the same for every item are made ahead. */
  readonly values?: ItemValues<Item>;
}

/** For a family whose packed blocks hold only the items that were asked for. */
export interface ItemAlgebra<Filter, Item> {
  pack(block: PackedBlock, items: readonly Item[]): PackedBlock;
  selectorOf(filter: Filter): ItemTest<Item>;
  /** The items of both, once each and in order. Those of `kept` stay the same objects. */
  merge(kept: readonly Item[], added: readonly Item[]): Item[];
  /** A number that tells the item from the others of its block. */
  positionOf(item: Item): number;
  /** The first item, without decoding the others. */
  first?(block: PackedBlock): Item | undefined;
  /** Joins the filters that are cheaper to ask for together than apart. */
  combine(filters: readonly Filter[]): Filter[];
}

/** A key, such as a contract's address, narrows a source or a child to some items. It needs `DataModel.items`. */
export interface ItemKeys<Of extends Source, Filter, Item> {
  ofSource(source: Of): string[] | undefined;
  ofItem(item: Item): string;
  /** Undefined means any key. */
  ofFilter(filter: Filter): string[] | undefined;
  withKeys(filter: Filter, keys: string[] | undefined): Filter;
  /** The key that an item names at one of `places` places, as a factory's event names a child. Place 0 is its own. */
  at(item: Item, place: number): string | undefined;
  readonly places: number;
}

/** The texts that an item can put into the JSON of a call, such as an account as it appears in a storage key. */
export interface ItemValues<Item> {
  /** Items of one event have like values at each place. */
  eventOf(item: Item): string;
  at(item: Item, place: number): string | undefined;
  readonly places: number;
}
