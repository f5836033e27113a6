// What is gathered while one statement is compiled: its parameters, its cost and the pages that a limit may cut.

import { type FragmentDefinitionNode, GraphQLError, type GraphQLSchema } from "graphql";
import type { Layout } from "../../database/types.js";
import type { Table } from "../../project/api/catalog.js";
import type { ApiSettings, Variables } from "../types.js";
import { type Sql, sql, trusted } from "./fragment.js";
import type { Input } from "./input.js";
import { badInput, OverLimit } from "./refusal.js";
import type { ValueKind } from "./value-kinds.js";

export interface RootField {
  isSearch: boolean;
  table: Table;
}

/** The same for every request. */
export interface Environment {
  layout: Layout;
  settings: ApiSettings;
  schema: GraphQLSchema;
  rootFields: Map<string, RootField>;
  /** By their names in SQL. */
  tables: Map<string, Table>;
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
  point?: Sql;
  /** The root field's points in history, all of which must be checked. */
  points: Sql[];
}

type Read = (variables: Variables) => string;

/** Fields and conditions, once fragments are spread. Also keeps parameters below the protocol's limit. */
const MOST_PARTS = 20_000;
/** Planning takes time and memory for each. */
const MOST_TABLE_READS = 1_000;
/** Skipping a row is much less work than returning it. */
const SKIPPED_ROWS_PER_ROW = 100;

export class Statement {
  /** The paths of pages that the limit may cut. */
  readonly limitedPages: string[][] = [];
  hasFloats = false;
  private readonly parameters: Read[] = [];
  private readonly offsets: { read: Read; times: number }[] = [];
  private rows = 0;
  private parts = 0;
  private aliases = 0;

  constructor(
    readonly environment: Environment,
    readonly request: Request,
    /** Whether to try each parameter as it is met, so that a bad value fails its own field and no other. */
    private readonly checksValues: boolean,
  ) {}

  alias(): Sql {
    if (++this.aliases > MOST_TABLE_READS) {
      throw new OverLimit(`The query needs more than ${MOST_TABLE_READS} reads of tables. Split it into several.`);
    }
    return sql`t${this.aliases}`;
  }

  countPart(): void {
    if (++this.parts <= MOST_PARTS) return;
    throw new OverLimit(
      `The query has more than ${MOST_PARTS} fields and conditions once its fragments are spread. Split it into several.`,
    );
  }

  countRows(rows: number): void {
    this.rows += rows;
    this.checkCost(this.rows);
  }

  parameter(input: Input, { type, encode }: Pick<ValueKind, "type" | "encode">): Sql {
    this.countPart();
    const read: Read = (variables) => {
      try {
        return encode(input.read(variables));
      } catch (error) {
        throw error instanceof GraphQLError ? badInput(`${input.label}: ${error.message}`) : error;
      }
    };
    if (this.checksValues) read(this.request.variables);
    // Numbered in `finish`, when it is known which are used. SQL cannot hold a NUL, so nothing else looks like this.
    return sql`${trusted(`\0${this.parameters.push(read) - 1}\0`)}::${type}`;
  }

  offset(input: Input, times: number): Sql {
    const encode = (value: unknown): string => {
      if (Number(value) < 0) throw badInput("It cannot be negative.");
      return String(value);
    };
    const parameter = this.parameter(input, { type: sql`integer`, encode });
    this.offsets.push({ read: this.parameters[this.parameters.length - 1], times });
    return parameter;
  }

  /** Returns a function that forgets the values met since, as is needed after a field has failed. */
  mark(): () => void {
    const [parameters, offsets] = [this.parameters.length, this.offsets.length];
    return () => {
      this.parameters.length = parameters;
      this.offsets.length = offsets;
    };
  }

  finish(query: Sql): { text: string; bind(variables: Variables): string[] } {
    const numbers = new Map<Read, number>();
    const pieces = query.text.split("\0").map((piece, i) => {
      if (i % 2 === 0) return piece;
      const read = this.parameters[Number(piece)];
      if (!numbers.has(read)) numbers.set(read, numbers.size + 1);
      return `$${numbers.get(read)}`;
    });
    const used = [...numbers.keys()];
    const unused = this.parameters.filter((read) => !numbers.has(read));
    const { rows, offsets } = this;
    const { maxCost } = this.environment.settings;
    // A plan outlives the request, so `bind` holds on to no more than it needs.
    return { text: pieces.join(""), bind: binder(used, unused, { rows, offsets, maxCost }) };
  }

  private checkCost(rows: number): void {
    checkCost(rows, this.environment.settings.maxCost, "Ask for smaller pages with `first`");
  }
}

function checkCost(rows: number, maxCost: number, advice: string): void {
  if (rows <= maxCost) return;
  throw new OverLimit(
    `The query's estimated cost is at least ${Math.ceil(rows)} rows, and the limit is ${maxCost}. ` +
      `${advice}, or raise --query-max-cost.`,
  );
}

function binder(
  used: Read[],
  unused: Read[],
  { rows, offsets, maxCost }: { rows: number; offsets: { read: Read; times: number }[]; maxCost: number },
): (variables: Variables) => string[] {
  return (variables) => {
    for (const check of unused) check(variables);
    let cost = rows;
    for (const { read, times } of offsets) cost += (Number(read(variables)) * times) / SKIPPED_ROWS_PER_ROW;
    checkCost(cost, maxCost, "Page with `after` in place of so large an `offset`");
    return used.map((read) => read(variables));
  };
}
