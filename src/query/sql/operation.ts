// Compiles an operation's root fields into the columns of one statement.

import { assertObjectType, GraphQLError, type OperationDefinitionNode } from "graphql";
import { newestCommit } from "../../database/change-feed.js";
import type { ApiTable } from "../../project/api/catalog.js";
import { selectRow, writeConnection } from "./entity.js";
import { asText, join, type SqlFragment, sql, trusted } from "./fragment.js";
import { enter, pointChecks } from "./history.js";
import type { Input } from "./input.js";
import { meter } from "./limits.js";
import { writeMetadata, writeMetadatas } from "./metadata.js";
import { OverLimit } from "./refusal.js";
import { type Rows, rowsOf, rowWithId } from "./rows.js";
import { matching } from "./search.js";
import { argumentsOf, collect, type Selected, subfields } from "./selection.js";
import type { Scope, Statement } from "./statement.js";
import { encodeFromToken, readToken } from "./tokens.js";
import { kindOf, type ValueKind } from "./value-kinds.js";

/** The node id of the root itself. */
export const ROOT_NODE_ID = "query";

const NOT_A_NODE_ID = "It is not a node id of this API. Take one from a row's `nodeId`.";

const NO_ROW = sql`null`;

export interface CompiledOperation {
  columns: SqlFragment[];
  /** The JSON of `data`, with numbers standing for columns. */
  template: (string | number)[];
  /** By path, each root field's column, or the reason why it has none. */
  outcomes: Map<string, number | GraphQLError>;
  /** False if the template lacks a field: one that failed, or one that is not the compiler's to answer. */
  complete: boolean;
}

function idKind({ statement }: Scope, table: ApiTable): ValueKind {
  return kindOf(statement.environment.layout, table.columns[0].field);
}

function selectById(scope: Scope, field: Selected, table: ApiTable, id: Input): SqlFragment {
  return selectRow(scope, field, rowWithId(scope, table, scope.statement.parameter(id, idKind(scope, table))));
}

function selectByNodeId(scope: Scope, field: Selected, nodeId: Input, expected?: ApiTable): SqlFragment {
  scope.statement.countValues(String(nodeId.value).length);
  const token = readToken(nodeId.value);
  const table = scope.statement.environment.tables.get(String(token[0]));
  if (!table || (expected && table !== expected)) return NO_ROW;
  const { type, encode } = idKind(scope, table);
  const id = scope.statement.parameter(nodeId, { type, encode: encodeFromToken(0, encode, NOT_A_NODE_ID) });
  return selectRow(scope, field, rowWithId(scope, table, id));
}

function selectCursor({ statement }: Scope): SqlFragment {
  const { layout } = statement.environment;
  return layout.format < 2 ? NO_ROW : sql`to_json(${trusted(newestCommit(layout))})::text`;
}

/** Null where the field is. */
function selectRoot(outer: Scope, field: Selected): SqlFragment {
  if (field.name === "_metadata") return asText(writeMetadata(outer, field));
  if (field.name === "_metadatas") return asText(writeMetadatas(outer, field));
  if (field.name === "_cursor") return selectCursor(outer);
  const { scope, args } = enter(outer, field);
  const root = scope.statement.environment.rootFields.get(field.name);
  if (args.nodeId) return selectByNodeId(scope, field, args.nodeId, root?.table);
  if (!root) return NO_ROW;
  if (args.id) return selectById(scope, field, root.table, args.id);
  const rows = rowsOf(scope, root.table);
  return asText(writeConnection(scope, field, args, root.isSearch ? matching(scope, rows, args.search) : rows));
}

function column(statement: Statement, path: string[], select: (scope: Scope) => SqlFragment): SqlFragment {
  const scope: Scope = { statement, path, times: 1, points: new Map() };
  const value = select(scope);
  const checks = [...scope.points].flatMap(([point, entities]) =>
    pointChecks(statement.environment.layout, point, [...entities]),
  );
  return sql`coalesce(${join([...checks, value])}, 'null')`;
}

/** `_entity` of a subscription's event. */
export function compileEntity(statement: Statement, path: string[], field: Selected, row: Rows): SqlFragment {
  return column(statement, path, (scope) => selectRow(scope, field, row));
}

const OWN_FIELDS = ["node", "_metadata", "_metadatas", "_cursor"];

export function compileOperation(statement: Statement, operation: OperationDefinitionNode): CompiledOperation {
  const { schema, rootFields } = statement.environment;
  const queryType = assertObjectType(schema.getQueryType());
  const compiled: CompiledOperation = { columns: [], template: [], outcomes: new Map(), complete: true };
  const { columns, template, outcomes } = compiled;
  const [countText, countRoot] = [meter("text"), meter("roots")];

  function isRootAgain(field: Selected): boolean {
    if (field.name !== "node") return field.name === "query";
    return argumentsOf(statement, field).nodeId?.value === ROOT_NODE_ID;
  }

  function addField(field: Selected, path: string[]): void {
    if (field.name === "__typename") template.push(`"${queryType.name}"`);
    else if (field.name === "nodeId") template.push(`"${ROOT_NODE_ID}"`);
    else if (isRootAgain(field)) addFields(subfields(statement, field, queryType.name), path);
    else if (!rootFields.has(field.name) && !OWN_FIELDS.includes(field.name)) compiled.complete = false;
    else {
      countRoot();
      const index = columns.push(column(statement, path, (scope) => selectRoot(scope, field))) - 1;
      countText(columns[index].text.length);
      template.push(index);
      outcomes.set(path.join("."), index);
    }
  }

  function addFields(fields: Selected[], outer: string[]): void {
    template.push("{");
    for (const [i, field] of fields.entries()) {
      const path = [...outer, field.key];
      const forget = statement.mark();
      template.push(`${i > 0 ? "," : ""}"${field.key}":`);
      try {
        addField(field, path);
      } catch (error) {
        if (!(error instanceof GraphQLError) || error instanceof OverLimit) throw error;
        forget();
        outcomes.set(path.join("."), error);
        compiled.complete = false;
      }
    }
    template.push("}");
  }

  addFields(collect(statement, queryType, [operation]), []);
  return compiled;
}
