import type { Comparison, RowBound } from "../database/read-rows.js";
import type { RowShape } from "./row-shape.js";
import type { Codec, StoredValue } from "./scalars.js";

export const COMPARISONS: string[] = ["<", "<=", ">", ">="] satisfies Comparison[];

/** The values of one field that a lookup's comparisons leave. Null is never one of them. */
export class Range {
  readonly field: number;
  readonly compare: Codec["compare"];
  readonly #shape: RowShape;
  readonly #bounds: { operator: Comparison; value: StoredValue }[] = [];

  constructor(shape: RowShape, field: number) {
    this.field = field;
    this.compare = shape.codecs[field].compare;
    this.#shape = shape;
  }

  narrow(operator: Comparison, value: StoredValue): void {
    this.#bounds.push({ operator, value });
  }

  /** Negative for a value below the range, positive for one above it, and 0 within it. */
  place(value: StoredValue): number {
    let place = 0;
    for (const bound of this.#bounds) {
      const order = this.compare(value, bound.value);
      if (order === 0 && bound.operator.endsWith("=")) continue;
      if (bound.operator.startsWith(">") && order <= 0) return -1;
      if (bound.operator.startsWith("<") && order >= 0) place = 1;
    }
    return place;
  }

  forSql(): RowBound[] {
    const { field } = this;
    return this.#bounds.map(({ operator, value }) => ({
      field,
      operator,
      value: String(this.#shape.toSql(field, value)),
    }));
  }
}
