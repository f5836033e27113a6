// The fast way: a statement that is kept, and whose row becomes the response without being parsed.

import { GraphQLError, type OperationDefinitionNode, OperationTypeNode } from "graphql";
import type { ApiSettings, StatementPlan } from "../types.js";
import { compileOperation } from "./operation.js";
import { cutPagesNote, cutPaths, isFailure, withoutMarks } from "./response.js";
import { selectColumns } from "./size-guard.js";
import { type Environment, type Request, Statement } from "./statement.js";

/** PostgreSQL writes these floats as strings, and GraphQL wants an error for them. */
export function mayHoldOddFloat(text: string): boolean {
  return text.includes('"NaN"') || text.includes('Infinity"');
}

function responder(
  template: (string | number)[],
  { hasFloats, limitedPages }: Pick<Statement, "hasFloats" | "limitedPages">,
  settings: ApiSettings,
): StatementPlan["respond"] {
  return (row) => {
    if (row.some(isFailure)) return undefined;
    let data = "";
    for (const part of template) data += typeof part === "string" ? part : row[part];
    if (hasFloats && mayHoldOddFloat(data)) return undefined;
    if (limitedPages.length === 0) return `{"data":${data}}`;
    const cut = new Set<number>();
    data = withoutMarks(data, cut);
    if (cut.size === 0) return `{"data":${data}}`;
    return `{"data":${data},"extensions":${JSON.stringify(cutPagesNote(cutPaths(cut, limitedPages), settings))}}`;
  };
}

export function planOperation(
  environment: Environment,
  operation: OperationDefinitionNode,
  request: Request,
): StatementPlan | undefined {
  if (operation.operation !== OperationTypeNode.QUERY) return undefined;
  const statement = new Statement(environment, request, false);
  try {
    const { columns, template, complete } = compileOperation(statement, operation);
    if (!complete || columns.length === 0) return undefined;
    const { settings } = environment;
    return {
      ...statement.finish(selectColumns(statement, columns)),
      respond: responder(template, statement, settings),
    };
  } catch (error) {
    // The ordinary way reports it.
    if (error instanceof GraphQLError) return undefined;
    throw error;
  }
}
