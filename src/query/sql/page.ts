// One page of a connection: which rows it has, and what `pageInfo` says of it.

import { ALWAYS_TAILORED } from "../../database/reader-types.js";
import type { Column } from "../../project/api/catalog.js";
import { beyond, cursorPurpose, type Position, positionOf } from "./cursor.js";
import {
  combine,
  identifier,
  type Json,
  join,
  literal,
  NOTHING,
  orNull,
  type SqlFragment,
  sql,
  trusted,
} from "./fragment.js";
import { fieldsOf, type Input } from "./input.js";
import { type Key, orderClause, orderOf, reversed } from "./order.js";
import { BadInput } from "./refusal.js";
import { cutMark } from "./response.js";
import { fromClause, type Rows, where } from "./rows.js";
import type { Arguments } from "./selection.js";
import { repeatsOf, repeatsOften, skipScan } from "./skip-scan.js";
import type { Scope } from "./statement.js";
import { writeToken } from "./tokens.js";
import { KINDS } from "./value-kinds.js";
import { currentPart } from "./writing-order.js";

/** A row's place on the page, counted in the direction of travel, and the number of rows fetched. */
const PLACE = identifier("#place");
const FETCHED = identifier("#fetched");

export function sizeOf(input: Input | undefined): number | undefined {
  if (Number(input?.value) < 0) throw new BadInput(`${input?.label}: It cannot be negative.`);
  return input && Number(input.value);
}

function encodeNoOffset(value: unknown): string {
  if (value !== 0) throw new BadInput("It cannot be used with `last`. Use `before`, or `first`.");
  return "0";
}

export class Page {
  /** What is paged through: the filtered rows, made distinct if that was asked for. */
  readonly rows: Rows;
  /** Absent if there is no limit. It is written into the SQL, so that a generic plan knows it. */
  readonly size?: number;
  /** Whether the size is the server's limit and not the client's wish. */
  readonly #limited: boolean;
  readonly #backwards: boolean;
  readonly #keys: Key[];
  readonly #purpose: string;
  readonly #after?: Position;
  readonly #before?: Position;
  readonly #offset?: SqlFragment;
  /** Whether rows are numbered, and one more is fetched to see if there are more. */
  readonly #numbered: boolean;
  #hasCursors = false;
  readonly #scope: Scope;
  readonly #all: Rows;
  readonly #filtered: Rows;
  /** Given with `distinct`. */
  readonly #tieBreaks?: Key[];
  /** The names in the filter. */
  readonly #filteredBy: string[];

  constructor(
    scope: Scope,
    { all, filtered }: Record<"all" | "filtered", Rows>,
    args: Arguments,
    hasPageInfo: boolean,
  ) {
    this.#scope = scope;
    const { statement } = scope;
    const { queryLimit, unsafe } = statement.environment.settings;
    if (args.last && args.first) throw new BadInput("Give `first` or `last`, not both.");
    const asked = sizeOf(args.first ?? args.last);
    this.#limited = asked === undefined ? !unsafe : asked > queryLimit;
    this.size = this.#limited ? queryLimit : asked;
    this.#backwards = args.last !== undefined;
    this.#numbered = hasPageInfo || this.#limited || this.#backwards;

    const { keys, tieBreaks } = orderOf(scope, filtered, args);
    this.#keys = keys;
    [this.#all, this.#filtered, this.#tieBreaks] = [all, filtered, tieBreaks];
    this.#filteredBy = args.filter ? fieldsOf(args.filter).map(([name]) => name) : [];
    const column = tieBreaks && onlyColumn(keys);
    if (column && repeatsOf(scope, filtered, column) === "mostly") this.rows = skipScan(scope, filtered, { column });
    else this.rows = tieBreaks ? distinctRows(filtered, keys, tieBreaks) : filtered;
    this.#purpose = cursorPurpose(filtered.table, keys);
    const position = (cursor?: Input): Position | undefined =>
      cursor?.value ? positionOf(statement, cursor, this.#purpose, keys) : undefined;
    this.#after = position(args.after);
    this.#before = position(args.before);
    if (args.offset && args.last) statement.parameter(args.offset, { ...KINDS.Int, encode: encodeNoOffset });
    else if (args.offset) this.#offset = statement.offset(args.offset, scope.times);
  }

  /** An aggregate over `source()`: the JSON list of an item for each row. */
  list(item: SqlFragment): Json {
    const order = this.#backwards ? sql` order by ${this.#column(PLACE)} desc` : NOTHING;
    const onPage = this.#numbered && this.size !== undefined;
    const filter = onPage ? sql` filter (where ${this.#column(PLACE)} <= ${this.size})` : NOTHING;
    return ["[", sql`string_agg(${item}, ','${order})${filter}`, "]"];
  }

  /** The cursor of the row at hand, in quotes. */
  cursor(): Json {
    return ['"', this.#token(), '"'];
  }

  /** An aggregate over `source()`: a field of `pageInfo`. */
  info(name: string): Json {
    if (name === "startCursor" || name === "endCursor")
      return this.#outerCursor((name === "endCursor") !== this.#backwards);
    const conditions = name === "truncated" ? [this.#limited ? this.#hasMore() : undefined] : this.#neighbours(name);
    const holds = combine("or", conditions);
    return [holds ? sql`(${holds})::text` : "false"];
  }

  /** An aggregate over `source()`: a mark if the limit left rows out, for the response's `extensions`. */
  mark(): Json {
    if (!this.#limited || this.size === undefined) return [];
    const index = this.#scope.statement.limitedPages.push(this.#scope.path) - 1;
    return [sql`case when count(*) > ${this.size} then ${literal(cutMark(index))} end`];
  }

  /** The page's rows, under the same alias as `rows`. Call it last, when it is known what they must carry. */
  source(): SqlFragment {
    const { alias } = this.rows;
    const keys = this.#hasCursors ? this.#keys.map((key, i) => sql`${key.sql} as ${keyColumn(i)}`) : [];
    const travel = this.#backwards ? reversed(this.#keys) : this.#keys;
    const limit = this.size === undefined ? NOTHING : sql` limit ${this.size + (this.#numbered ? 1 : 0)}`;
    const offset = this.#offset ? sql` offset ${this.#offset}` : NOTHING;
    const rows = sql`(select ${join([sql`${alias}.*`, ...keys])} ${fromClause(this.#candidates(travel))} ${orderClause(travel)}${limit}${offset}) ${alias}`;
    if (!this.#numbered) return rows;
    return sql`(select *, row_number() over () as ${PLACE}, count(*) over () as ${FETCHED} from ${rows}) ${alias}`;
  }

  #column(name: SqlFragment): SqlFragment {
    return sql`${this.rows.alias}.${name}`;
  }

  #token(): SqlFragment {
    this.#hasCursors = true;
    return writeToken(
      this.#purpose,
      this.#keys.map((key, i) => ({ ...key, sql: this.#column(keyColumn(i)) })),
    );
  }

  /** The cursor of the first or the last row, in the direction of paging. */
  #outerCursor(last: boolean): Json {
    if (this.size === 0) return ["null"];
    const fetched = this.#column(FETCHED);
    const final = this.size === undefined ? fetched : sql`least(${fetched}, ${this.size})`;
    const token = sql`max(${this.#token()}) filter (where ${this.#column(PLACE)} = ${last ? final : 1})`;
    return orNull(sql`'"' || ${token} || '"'`);
  }

  #between(rows: Rows): Rows {
    const [keys, after, before] = [this.#keys, this.#after, this.#before];
    return where(rows, after && beyond(keys, after), before && beyond(reversed(keys), before));
  }

  /** Rows among which the page is, in the form that is quickest to find. `keys` go in the direction of travel. */
  #candidates(keys: Key[]): Rows {
    const [scope, all, tieBreaks] = [this.#scope, this.#all, this.#tieBreaks];
    const offset = this.#offset ? sql`::bigint + ${this.#offset}` : NOTHING;
    const limit = this.size === undefined ? undefined : sql`${this.size + 1}${offset}`;
    const column = onlyColumn(keys);
    // An index breaks ties by id. For any other way, `distinct on` sorts the whole table.
    const needsSort = tieBreaks?.some(
      (key) => key.column !== all.table.columns[0] || key.descending !== keys[0].descending,
    );
    // At a point, though, most values may have no row yet.
    const pays = needsSort && !scope.point ? repeatsOf : repeatsOften;
    if (limit && column && pays(scope, all, column) && this.#filtersOnly(column)) {
      const bounds = this.#between(this.#filtered).conditions.slice(all.conditions.length);
      return skipScan(scope, all, { column, descending: keys[0].descending, bounds, tieBreaks, limit });
    }
    // The planner does not take a limit into a subquery by itself, and would sort all rows.
    if (tieBreaks) return distinctRows(this.#between(this.#filtered), keys, tieBreaks, limit);
    const rows = this.#between(this.rows);
    return limit && scope.path.length === 1 ? this.#pageOfEachTable(rows, keys, limit) : rows;
  }

  /**
   * A merge of the two tables' indexes needs a first row from each, and near the present reads all of history to find one.
   * So a root list in history takes a page from each table, for which the planner chooses the index by the point.
   */
  #pageOfEachTable(rows: Rows, keys: Key[], limit: SqlFragment): Rows {
    const { table, alias, parts } = rows;
    if (!parts) return rows;
    const select = (part: Rows): SqlFragment => sql`select ${alias}.* ${fromClause(part)}`;
    const current = select(currentPart(this.#scope, rows, parts[0], keys[0]));
    const past = select({ ...rows, source: parts[1] });
    // The index of a field holds every version of the leading rows. It is less work to sort those that hold at the point.
    const sortsPast = repeatsOften(this.#scope, this.#all, table.columns[0]) && this.#filtersOnly(keys[0].column);
    const pages = [current, sortsPast ? sql`select * from (${past} offset 0) ${alias}` : past].map(
      (part) => sql`(${part} ${orderClause(keys)} limit ${limit})`,
    );
    const source = sql`${trusted(ALWAYS_TAILORED)} (${join(pages, " union all ")}) ${alias}`;
    return { table, alias, source, conditions: [] };
  }

  #filtersOnly(column?: Column): boolean {
    return this.#filteredBy.every((name) => name === column?.name);
  }

  #hasMore(): SqlFragment | undefined {
    return this.size === undefined ? undefined : sql`count(*) > ${this.size}`;
  }

  /** The ways in which there may be rows after the page, or before it. */
  #neighbours(name: string): (SqlFragment | undefined)[] {
    const next = name === "hasNextPage";
    const [keys, bound] = next ? [this.#keys, this.#before] : [reversed(this.#keys), this.#after];
    const skipped = !next && this.#offset;
    return [
      next !== this.#backwards ? this.#hasMore() : undefined,
      skipped ? sql`${skipped} > 0` : undefined,
      bound && anyOf(where(this.rows, beyond(keys, bound, true)), keys),
    ];
  }
}

function keyColumn(index: number): SqlFragment {
  return identifier(`#${index}`);
}

/** Unlike `exists`, which may settle for a scan of the table, this goes the way of the page's own index. */
function anyOf(rows: Rows, keys: Key[]): SqlFragment {
  return sql`(select 1 ${fromClause(rows)} ${orderClause(keys)} limit 1) is not null`;
}

function onlyColumn(keys: Key[]): Column | undefined {
  return keys.length === 1 ? keys[0].column : undefined;
}

function distinctRows(rows: Rows, keys: Key[], tieBreaks: Key[], limit?: SqlFragment): Rows {
  const { table, alias } = rows;
  const order = sql`${orderClause([...keys, ...tieBreaks])}${limit ? sql` limit ${limit}` : NOTHING}`;
  const on = join(keys.map((key) => key.sql));
  const source = sql`(select distinct on (${on}) ${alias}.* ${fromClause(rows)} ${order}) ${alias}`;
  return { table, alias, source, conditions: [] };
}
