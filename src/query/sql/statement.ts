// What is gathered while one statement is compiled: its parameters, its cost and the pages that a limit may cut.

import type { FragmentDefinitionNode, GraphQLSchema } from "graphql";
import type { Layout } from "../../database/types.js";
import type { ApiTable } from "../../project/api/catalog.js";
import type { ApiSettings, StatementPlan, Variables } from "../types.js";
import { type SqlFragment, sql, trusted } from "./fragment.js";
import type { Input } from "./input.js";
import { checkCost, meter } from "./limits.js";
import type { Encode } from "./operands.js";
import { BadInput } from "./refusal.js";
import type { ValueKind } from "./value-kinds.js";

export interface RootField {
  isSearch: boolean;
  table: ApiTable;
}

/** The same for every request. */
export interface Environment {
  layout: Layout;
  settings: ApiSettings;
  schema: GraphQLSchema;
  rootFields: Map<string, RootField>;
  /** By their names in SQL. */
  tables: Map<string, ApiTable>;
}

export interface Request {
  fragments: Record<string, FragmentDefinitionNode>;
  variables: Variables;
}

/** Where in a statement the compiler is. */
export interface Scope {
  statement: Statement;
  /** The keys that lead here in the response. */
  path: string[];
  /** How often this place may be reached. */
  times: number;
  /** The height or time to read at. Absent for the present. */
  point?: SqlFragment;
  /** Stands in for a table, where a subscription's filter must see it as it was at some commit. */
  sourceOf?(table: ApiTable): SqlFragment;
  /** The root field's points in history, all of which must be checked, each with the entities that are read at it. */
  points: Map<SqlFragment, Set<string>>;
}

interface Parameter extends Pick<Input, "label" | "read"> {
  encode: Encode;
  /** For an offset: how many lists it applies to. */
  lists?: number;
}

/** Skipping a row is much less work than returning it. */
const SKIPPED_ROWS_PER_ROW = 100;

function textOf({ label, read, encode }: Parameter, variables: Variables, countValues: (size: number) => void): string {
  const value = read(variables);
  try {
    const text = encode(value);
    countValues(typeof value === "string" ? value.length : text.length);
    return text;
  } catch (error) {
    throw error instanceof BadInput ? new BadInput(`${label}: ${error.message}`) : error;
  }
}

/** Of `parameters`, the statement has the first `used`. The others are only checked. */
function binder(parameters: Parameter[], used: number, rows: number, maxCost: number): StatementPlan["bind"] {
  return (variables) => {
    const countValues = meter("values");
    const texts: string[] = [];
    let cost = rows;
    for (const parameter of parameters) {
      const text = textOf(parameter, variables, countValues);
      if (parameter.lists) cost += (Number(text) * parameter.lists) / SKIPPED_ROWS_PER_ROW;
      if (texts.length < used) texts.push(text);
    }
    checkCost(cost, maxCost, "Page with `after` in place of so large an `offset`");
    return texts;
  };
}

function encodeOffset(value: unknown): string {
  if (Number(value) < 0) throw new BadInput("It cannot be negative.");
  return String(value);
}

export class Statement {
  /** The paths of pages that the limit may cut. */
  readonly limitedPages: string[][] = [];
  hasFloats = false;
  /** An estimate of the values in the response. */
  valueCount = 0;
  readonly countPart = meter("parts");
  readonly countRead = meter("reads");
  readonly countValues = meter("values");
  readonly #parameters: Parameter[] = [];
  #rows = 0;
  /** Whether to try each parameter as it is met, so that a bad value fails its own field and no other. */
  readonly #checksValues: boolean;

  constructor(
    readonly environment: Environment,
    readonly request: Request,
    checksValues: boolean,
  ) {
    this.#checksValues = checksValues;
  }

  alias(): SqlFragment {
    return sql`t${this.countRead()}`;
  }

  countRows(rows: number): void {
    this.#rows += rows;
    checkCost(this.#rows, this.environment.settings.maxCost, "Ask for smaller pages with `first`");
  }

  parameter({ label, read }: Input, { type, encode }: Pick<ValueKind, "type" | "encode">): SqlFragment {
    return this.#add({ label, read, encode }, type);
  }

  offset({ label, read }: Input, lists: number): SqlFragment {
    return this.#add({ label, read, encode: encodeOffset, lists }, sql`integer`);
  }

  /** Returns a function that forgets the parameters met since, as is needed after a field has failed. */
  mark(): () => void {
    const { length } = this.#parameters;
    return () => void this.#parameters.splice(length);
  }

  finish(query: SqlFragment): Pick<StatementPlan, "text" | "bind" | "cost"> {
    const numbers = new Map<Parameter, number>();
    const pieces = query.text.split("\0").map((piece, i) => {
      if (i % 2 === 0) return piece;
      const parameter = this.#parameters[Number(piece)];
      if (!numbers.has(parameter)) numbers.set(parameter, numbers.size + 1);
      return `$${numbers.get(parameter)}`;
    });
    const parameters = [...new Set([...numbers.keys(), ...this.#parameters])];
    const bind = binder(parameters, numbers.size, this.#rows, this.environment.settings.maxCost);
    return { text: pieces.join(""), bind, cost: this.#rows };
  }

  #add(parameter: Parameter, type: SqlFragment): SqlFragment {
    this.countPart();
    if (this.#checksValues) textOf(parameter, this.request.variables, this.countValues);
    // Numbered in `finish`, when it is known which are used. SQL cannot hold a NUL, so nothing else looks like this.
    return sql`${trusted(`\0${this.#parameters.push(parameter) - 1}\0`)}::${type}`;
  }
}
