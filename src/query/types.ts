// Between the half that turns GraphQL into SQL and the half that serves HTTP.

import type { FragmentDefinitionNode, GraphQLSchema, OperationDefinitionNode } from "graphql";
import type { TextRow } from "../database/reader-types.js";
import type { ApiTable } from "../project/api/catalog.js";
import type { EventResult, SubscriptionPlan } from "./subscriptions/types.js";

/** Already coerced. */
export type Variables = Record<string, unknown>;

/** How values repeat. Skipping through the index pays for a page from "often" on, and for all values at "mostly". */
export type Repeats = "seldom" | "often" | "mostly";

export interface ColumnTraits {
  /** Among current rows. */
  repeats?: Repeats;
  /** Among all versions. */
  repeatsInHistory?: Repeats;
  /** Of the id: the rows written before or after a point can be found without reading the others. */
  inWritingOrder?: boolean;
  /** The same, and later rows have larger values. */
  rises?: boolean;
}

/** By `Entity.field`. No answer depends on them. */
export type Statistics = Record<string, ColumnTraits>;

export interface ApiSettings {
  /** The default and the largest page. */
  queryLimit: number;
  /** Removes the default page size, but not the largest. */
  unsafe: boolean;
  aggregates: boolean;
  subscriptions: boolean;
  /** The most rows that a request may be estimated to return (`--query-max-cost`). */
  maxCost: number;
  /** `--query-max-response-bytes`. */
  maxResponseBytes: number;
  version: string;
  /** The reader's, if statements must watch the time themselves. */
  timeCheck?: string;
  statistics?: Statistics;
}

/** What resolvers get. */
export interface ApiContext {
  /** Gives a statement's single row. A call may have a snapshot of its own, so one is made for all of a request's fields. */
  run(text: string, values: unknown[], cost: number): Promise<TextRow>;
  /** Resolvers add the path of each page that the limit has cut, for the response's `extensions`. */
  cutPages: string[][];
}

/** What a subscription's root field gets. */
export interface SubscriptionContext {
  subscribe(plan: SubscriptionPlan): Promise<AsyncIterable<EventResult>>;
}

/** One statement that answers a whole operation, for any variables of the shape that it was made for. */
export interface StatementPlan {
  text: string;
  /** The rows that it could return. */
  cost: number;
  /** Gives strings. Throws a `GraphQLError` for a value that is refused: the ordinary way then reports it for its field. */
  bind(variables: Variables): unknown[];
  /** The response's JSON text, or undefined if a field failed, which the ordinary way then reports. */
  respond(row: TextRow, variables: Variables): string | undefined;
}

export interface Api {
  schema: GraphQLSchema;
  tables: ApiTable[];
  /** Equal for variables that can share a plan of this operation. */
  shapeOf(
    operation: OperationDefinitionNode,
    variables: Variables,
    fragments: Record<string, FragmentDefinitionNode>,
  ): string;
  /** Undefined for a validated operation that needs the ordinary way: introspection, subscriptions, the user's SQL. */
  plan(
    operation: OperationDefinitionNode,
    fragments: Record<string, FragmentDefinitionNode>,
    variables: Variables,
  ): StatementPlan | undefined;
}
