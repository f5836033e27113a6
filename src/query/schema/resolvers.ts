// The ordinary way. The first root field to be resolved runs one statement for all of them; the fields below only
// pick their parts out of its JSON.

import { GraphQLError, type GraphQLResolveInfo, responsePathAsArray } from "graphql";
import type { ApiTable } from "../../project/api/catalog.js";
import type { SqlFragment } from "../sql/fragment.js";
import { compileOperation, ROOT_NODE_ID } from "../sql/operation.js";
import { cutPaths, failureOf, isFailure, withoutMarks } from "../sql/response.js";
import { selectColumns } from "../sql/size-guard.js";
import { type Environment, Statement } from "../sql/statement.js";
import { readToken } from "../sql/tokens.js";
import { planSubscription } from "../subscriptions/plan.js";
import type { ApiContext, SubscriptionContext } from "../types.js";

export type Source = Record<string, unknown>;
export type Resolve = (source: Source, args: Source, context: ApiContext, info: GraphQLResolveInfo) => unknown;

export type Subscribe = (context: SubscriptionContext, info: GraphQLResolveInfo) => Promise<AsyncIterable<unknown>>;

/** The key under which the value of `node` says what it is. No alias can be the same. */
export const TYPE_KEY = "#type";

export const byAlias: Resolve = (source, _args, _context, info) => source[info.path.key];

/** Each column's value, or the error that it reports. */
async function run(statement: Statement, columns: SqlFragment[], context: ApiContext): Promise<unknown[]> {
  if (columns.length === 0) return [];
  const { settings } = statement.environment;
  const { text, bind, cost } = statement.finish(selectColumns(statement, columns));
  const row = await context.run(text, bind(statement.request.variables), cost);
  const cut = new Set<number>();
  const values = row.map((column) =>
    column === null || isFailure(column) ? failureOf(column, settings) : JSON.parse(withoutMarks(column, cut)),
  );
  context.cutPages.push(...cutPaths(cut, statement.limitedPages));
  return values;
}

function unwrap(value: unknown): unknown {
  // A new error each time, since graphql gives each its own path.
  if (value instanceof GraphQLError) throw new GraphQLError(value.message, { extensions: value.extensions });
  return value;
}

export interface Resolvers {
  root: Resolve;
  node: Resolve;
  subscribe(table: ApiTable): Subscribe;
}

/** `environment` is asked for late, because it holds the schema that these resolvers are part of. */
export function createResolvers(environment: () => Environment): Resolvers {
  // Each execution has its own object of variables, also in a batch whose members share a context.
  const answers = new WeakMap<object, Promise<Map<string, unknown>>>();
  const begin = ({ fragments, variableValues }: GraphQLResolveInfo): Statement =>
    new Statement(environment(), { fragments, variables: variableValues }, true);

  async function answerAll(context: ApiContext, info: GraphQLResolveInfo): Promise<Map<string, unknown>> {
    const statement = begin(info);
    const { columns, outcomes } = compileOperation(statement, info.operation);
    const values = await run(statement, columns, context);
    return new Map([...outcomes].map(([path, at]) => [path, typeof at === "number" ? values[at] : at]));
  }

  const root: Resolve = async (_source, _args, context, info) => {
    const answer = answers.get(info.variableValues) ?? answerAll(context, info);
    answers.set(info.variableValues, answer);
    return unwrap((await answer).get(responsePathAsArray(info.path).join(".")));
  };

  const node: Resolve = async (source, args, context, info) => {
    if (args.nodeId === ROOT_NODE_ID) return { [TYPE_KEY]: "Query" };
    const row = await root(source, args, context, info);
    const table = environment().tables.get(String(readToken(args.nodeId)[0]));
    return row && Object.assign(row, { [TYPE_KEY]: table?.types.row });
  };

  const subscribe: Resolvers["subscribe"] = (table) => (context, info) =>
    context.subscribe(planSubscription(environment(), table, info));

  return { root, node, subscribe };
}
