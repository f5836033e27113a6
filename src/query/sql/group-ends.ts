// `first` and `last` of a group: the rows at its two ends under an ordering.

import { identifier, join, NOTHING, type SqlFragment, sql } from "./fragment.js";
import { orderClause, orderOf, reversed } from "./order.js";
import { fromClause, idOf, type Rows, rowWithId } from "./rows.js";
import { argumentsOf, type Selected } from "./selection.js";
import type { Scope } from "./statement.js";

/** The ordering in which the row that `first` or `last` asks for comes first. */
export function endOrder(scope: Scope, rows: Rows, field: Selected): SqlFragment {
  const { keys } = orderOf(scope, rows, argumentsOf(scope.statement, field));
  return orderClause(field.name === "last" ? reversed(keys) : keys);
}

/** A window marks each row with the id at its group's end. Unlike `array_agg`, it holds no whole group in memory. */
export class GroupEnds {
  readonly #rows: Rows;
  readonly #partition: SqlFragment;
  readonly #columns: SqlFragment[] = [];

  constructor(rows: Rows, keys: SqlFragment[]) {
    this.#rows = rows;
    this.#partition = keys.length > 0 ? sql`partition by ${join(keys)} ` : NOTHING;
  }

  /** The row that `field` asks for, of the group at hand in an aggregate over `source()`. */
  rowOf(scope: Scope, field: Selected): Rows {
    const rows = this.#rows;
    const order = endOrder(scope, rows, field);
    const column = identifier(`#end${this.#columns.length}`);
    this.#columns.push(
      sql`first_value(${idOf(rows)}) over (${this.#partition}${order} rows unbounded preceding) as ${column}`,
    );
    return rowWithId(scope, rows.table, sql`min(${rows.alias}.${column})`);
  }

  /** The rows to aggregate. Call it last, when it is known what they must carry. */
  source(): Rows {
    const rows = this.#rows;
    if (this.#columns.length === 0) return rows;
    const source = sql`(select ${rows.alias}.*, ${join(this.#columns)} ${fromClause(rows)}) ${rows.alias}`;
    return { ...rows, source, conditions: [] };
  }
}
