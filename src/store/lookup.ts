// Store queries. The cache is first given every row that can be in the answer, and the answer is then worked out from
// the cache alone, so it does not depend on when batches are committed.

import { ChainloomError } from "../common/errors.js";
import { cutFormsOf } from "../database/cut-values.js";
import type { Comparison } from "../database/read-rows.js";
import { sortedPosition } from "./field-index.js";
import type { Slot } from "./id-table.js";
import type { Loader } from "./loader.js";
import { COMPARISONS, Range } from "./range.js";
import type { Row } from "./row-shape.js";
import { SCALARS, type StoredValue } from "./scalars.js";
import type { Table } from "./table.js";
import type { Condition, PageOptions } from "./types.js";

/** A lookup without `limit` gives every row, or fails if there are more than this. */
const MAX_ROWS = 100_000;
/** The same with `offset`. Its caller may be paging by this number, and would get rows twice from a longer answer. */
const MAX_ROWS_AFTER_OFFSET = 100;
/** Up to this many rows with one value are loaded all at once, so that later lookups of it need no round trip. */
const MAX_LOADED_ROWS = 2000;
const MAX_PREFETCHED_ROWS = 30_000;
const OPERATORS = ["=", "!=", "in", "!in", ...COMPARISONS];

interface Filter {
  field: number;
  negated: boolean;
  values: Set<StoredValue | null>;
}

function refuse(message: string): never {
  throw new ChainloomError("bad-lookup", message);
}

export class Lookup {
  readonly #table: Table;
  readonly #filters: Filter[] = [];
  readonly #ranges: Range[] = [];
  /** The filter that narrows the search. */
  readonly #key: Filter | undefined;
  readonly #order: { field: number; descending: boolean };
  readonly #offset: number;
  readonly #end: number;
  /** Set if no `limit` was given. One more row is looked for, which must not exist. */
  readonly #maxRows: number | undefined;

  constructor(table: Table, conditions: Condition[], options: PageOptions, queryLimit: number) {
    this.#table = table;
    for (const condition of conditions) this.#add(condition);
    const positive = this.#filters.filter(({ negated }) => !negated);
    const isText = ({ field }: Filter): boolean => table.shape.codecs[field].expected === SCALARS.String.expected;
    this.#key = positive.find(({ field }) => field === 0) ?? positive.find(isText) ?? positive[0];

    const { limit = 0, offset = 0, orderBy = "id", orderDirection = "ASC" } = options;
    if (options.limit === undefined)
      this.#maxRows = options.offset === undefined ? MAX_ROWS : Math.min(MAX_ROWS_AFTER_OFFSET, queryLimit);
    const direction = String(orderDirection).toUpperCase();
    if (![limit, offset].every((count) => Number.isSafeInteger(count) && count >= 0)) {
      refuse(`limit and offset must be whole numbers from 0 up, but are ${limit} and ${offset}.`);
    }
    if (limit > queryLimit) refuse(`limit is ${limit}, above ${queryLimit}. Page with offset, or raise --query-limit.`);
    if (direction !== "ASC" && direction !== "DESC")
      refuse(`orderDirection must be ASC or DESC, not ${orderDirection}.`);
    this.#order = { field: this.#fieldNamed(orderBy), descending: direction === "DESC" };
    this.#offset = offset;
    this.#end = offset + (this.#maxRows === undefined ? limit : this.#maxRows + 1);
  }

  /** Whether `answer` can be called without `load`. */
  isCached(): boolean {
    const [table, key] = [this.#table, this.#key];
    if (key?.field === 0) return this.#ids(key).every((id) => table.find(id));
    if (table.complete) return table.stale.size === 0;
    return key !== undefined && [...key.values].every((value) => table.index(key.field).loaded.has(value));
  }

  load(loader: Loader): Promise<void> {
    const [table, key] = [this.#table, this.#key];
    if (key?.field === 0) return loader.loadIds(this.#ids(key));
    return loader.inTurn(async () => {
      if (table.complete) await loader.loadStale();
      if (this.isCached() || (await loader.loadWholeIfWorthIt())) return;
      if (!key || !(await this.#loadAllOf(key, loader))) await this.#loadFirstRows(loader);
    });
  }

  answer(): Row[] {
    this.#noteRead();
    const [table, key] = [this.#table, this.#key];
    const range = key
      ? undefined
      : (this.#ranges.find(({ field }) => field === this.#order.field) ?? this.#ranges.at(0));
    let groups: Iterable<readonly Slot[]>;
    if (range) groups = table.index(range.field).within(range, this.#order.descending);
    else if (!key) groups = [table.index().slots(null)];
    else if (key.field > 0) groups = [...key.values].map((value) => table.index(key.field).slots(value));
    else groups = this.#ids(key).map((id) => this.#slotsWithId(id));
    const found =
      this.#maxRows === MAX_ROWS ? this.#allOf([...groups]) : this.#firstOf(groups, range?.field === this.#order.field);
    if (this.#maxRows !== undefined && found.length >= this.#end) {
      refuse(
        `A lookup of ${table.shape.entity.name} without a limit found more than ${this.#maxRows} rows. ` +
          "Give it `limit`, and page with `offset`.",
      );
    }
    return found.slice(this.#offset).map((slot) => table.records.row(slot) as Row);
  }

  #allOf(groups: (readonly Slot[])[]): Slot[] {
    return groups.flatMap((group) => group.filter((slot) => this.#matches(slot))).sort(this.#compare);
  }

  #firstOf(groups: Iterable<readonly Slot[]>, groupsAreInOrder: boolean): Slot[] {
    const inOrder = this.#order.field === 0 && !this.#order.descending;
    const first: Slot[] = [];
    for (const group of groups) {
      if (groupsAreInOrder && first.length === this.#end) break;
      for (const slot of group) {
        if (first.length === this.#end && (this.#end === 0 || this.#compare(slot, first[this.#end - 1]) > 0)) {
          if (inOrder) break;
        } else if (this.#matches(slot)) {
          first.splice(sortedPosition(first, slot, this.#compare), 0, slot);
          if (first.length > this.#end) first.pop();
        }
      }
    }
    return first;
  }

  /** Null is the largest value, and ties go by id. */
  readonly #compare = (a: Slot, b: Slot): number => {
    const { field, descending } = this.#order;
    const order = field === 0 ? this.#table.records.compareIds(a, b) : this.#compareValues(a, b, field);
    return (descending ? -order : order) || this.#table.records.compareIds(a, b);
  };

  #compareValues(a: Slot, b: Slot, field: number): number {
    const { records, shape } = this.#table;
    const [x, y] = [records.value(a, field), records.value(b, field)];
    return x === null || y === null ? Number(x === null) - Number(y === null) : shape.codecs[field].compare(x, y);
  }

  #matches(slot: Slot): boolean {
    for (const range of this.#ranges) {
      const value = this.#table.records.value(slot, range.field);
      if (value === null || range.place(value) !== 0) return false;
    }
    return this.#filters.every((filter) => {
      if (filter === this.#key) return true;
      const value = this.#table.records.value(slot, filter.field);
      return filter.negated ? value !== null && !filter.values.has(value) : filter.values.has(value);
    });
  }

  #ids({ values }: Filter): string[] {
    return [...values].filter((id) => id !== null).map(String);
  }

  #slotsWithId(id: string): Slot[] {
    const slot = this.#table.find(id);
    if (slot) this.#table.noteRead(slot);
    return slot && this.#table.records.hasRow(slot) ? [slot] : [];
  }

  #noteRead(): void {
    const [{ reads, shape }, key] = [this.#table, this.#key];
    if (!reads || key?.field === 0) return;
    // The log holds values as PostgreSQL prints them, which for a float is not how JavaScript does.
    const field = key && shape.entity.fields[key.field];
    if (!key || !field || shape.codecs[key.field] === SCALARS.Float) reads.all = true;
    else for (const value of key.values) reads.addValue(field.name, value === null ? null : String(value));
  }

  async #loadAllOf(key: Filter, loader: Loader): Promise<boolean> {
    const index = this.#table.index(key.field);
    const values = [...key.values].filter((value) => !index.loaded.has(value));
    // The answer needs every row with these values, however many.
    if (
      this.#maxRows === MAX_ROWS &&
      this.#filters.length + this.#ranges.length === 1 &&
      values.some((value) => index.crowded.has(value))
    )
      return this.#loadValues(key, values, MAX_ROWS, loader);
    if (values.some((value) => index.crowded.has(value))) return false;
    const isKnown = (value: StoredValue): boolean => index.loaded.has(value) || index.crowded.has(value);
    const guesses = values.length === 1 ? loader.guess(key.field, String(values[0]), isKnown) : [];
    if (guesses.length > 0) {
      const fitted = await this.#loadValues(key, [...values, ...guesses], MAX_PREFETCHED_ROWS, loader);
      loader.adjustGuesses(fitted);
      if (fitted) return true;
    }
    const fits = await this.#loadValues(key, values, MAX_LOADED_ROWS, loader);
    if (!fits) for (const value of values) index.crowded.add(value);
    return fits;
  }

  /** Loads the rows with these values. False if there are more than `most`. */
  async #loadValues(key: Filter, values: (StoredValue | null)[], most: number, loader: Loader): Promise<boolean> {
    const { generation } = this.#table;
    const rows = await loader.fetch({ filters: [this.#forSql({ ...key, values: new Set(values) })], limit: most + 1 });
    if (rows.length > most) return false;
    if (generation === this.#table.generation)
      for (const value of values) this.#table.index(key.field).loaded.add(value);
    return true;
  }

  /** Loads the database's first rows, and more until enough of them have no uncommitted write. */
  async #loadFirstRows(loader: Loader): Promise<void> {
    const filters = this.#filters.map((filter) => this.#forSql(filter));
    const bounds = this.#ranges.flatMap((range) => range.forSql());
    for (let limit = 2 * this.#end; ; limit *= 4) {
      const rows = await loader.fetch({ filters, bounds, order: this.#order, limit });
      if (rows.length < limit || rows.filter(([id]) => !this.#table.isUnsaved(String(id))).length >= this.#end) return;
    }
  }

  #forSql({ field, negated, values }: Filter): { field: number; negated: boolean; values: (string | null)[] } {
    return { field, negated, values: [...values].map((value) => this.#table.shape.toSql(field, value)) };
  }

  #fieldNamed(name: string): number {
    const { entity } = this.#table.shape;
    const field = entity.fields.findIndex((each) => each.name === name);
    if (field < 0)
      refuse(`${entity.name} has no field "${name}". It has ${entity.fields.map((each) => each.name).join(", ")}.`);
    const { type, list } = entity.fields[field];
    if (list || type.kind === "json")
      refuse(`${entity.name}.${name} holds JSON, which the store cannot search or order by.`);
    return field;
  }

  #add([name, operator, operand]: Condition): void {
    const { shape } = this.#table;
    const field = this.#fieldNamed(name);
    if (field > 0 && !shape.entity.indexes.some(({ fields }) => fields.includes(name))) {
      refuse(`${shape.entity.name}.${name} is in no index. Add @index to it in the schema to look rows up by it.`);
    }
    if (!OPERATORS.includes(operator)) refuse(`"${operator}" is no operator. Use one of ${OPERATORS.join(" ")}.`);
    if (COMPARISONS.includes(operator)) {
      if (operand === null || operand === undefined) refuse(`"${name} ${operator}" needs a value, but has ${operand}.`);
      const range = this.#ranges.find((each) => each.field === field) ?? new Range(shape, field);
      if (!this.#ranges.includes(range)) this.#ranges.push(range);
      range.narrow(operator as Comparison, shape.encode(field, operand));
      return;
    }
    const operands = operator.endsWith("in") ? [operand].flat() : [operand];
    const values = operands.map((value) => (value === null || value === undefined ? null : shape.encode(field, value)));
    const { cutValues, entity } = shape;
    if (cutValues)
      values.push(...values.flatMap((value) => cutFormsOf(cutValues, entity, entity.fields[field], value)));
    this.#filters.push({ field, negated: operator.startsWith("!"), values: new Set(values) });
  }
}
