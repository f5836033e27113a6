// Compiles an operation's root fields into the columns of one statement.

import { assertObjectType, GraphQLError, type OperationDefinitionNode } from "graphql";
import { historyTable, versionColumns } from "../../database/names.js";
import type { Table } from "../../project/api/catalog.js";
import { selectRow, writeConnection } from "./entity.js";
import { asText, identifier, join, type Sql, sql, trusted } from "./fragment.js";
import { enter, pointChecks } from "./history.js";
import type { Input } from "./input.js";
import { meter } from "./limits.js";
import { writeMetadata, writeMetadatas } from "./metadata.js";
import { BadInput, OverLimit } from "./refusal.js";
import { type Rows, rowsOf, withId } from "./rows.js";
import { matching } from "./search.js";
import { collect, type Selected, subfields } from "./selection.js";
import type { Scope, Statement } from "./statement.js";
import { readToken } from "./tokens.js";
import { kindOf } from "./value-kinds.js";

/** The node id of the root itself. */
export const ROOT_NODE_ID = "query";

const NOT_A_NODE_ID = "nodeId: It is not a node id of this API. Take one from a row's `nodeId`.";

export interface CompiledOperation {
  columns: Sql[];
  /** The JSON of `data`, with numbers standing for columns. */
  template: (string | number)[];
  /** By path, each root field's column, or the reason why it has none. */
  outcomes: Map<string, number | GraphQLError>;
  /** False if the template lacks a field: one that failed, or one that is not the compiler's to answer. */
  complete: boolean;
}

function rowById(scope: Scope, rows: Rows, id: Input): Rows {
  const kind = kindOf(scope.statement.environment.layout, rows.table.columns[0].field);
  return withId(rows, scope.statement.parameter(id, kind));
}

function selectByNodeId(scope: Scope, field: Selected, nodeId: Input, expected?: Table): Sql {
  scope.statement.countValues(String(nodeId.value).length);
  const token = readToken(nodeId.value);
  const table = scope.statement.environment.tables.get(String(token[0]));
  if (!table || token.length !== 2) throw new BadInput(NOT_A_NODE_ID);
  if (expected && table !== expected)
    throw new BadInput(`nodeId: It is of a ${table.types.row}, not a ${expected.types.row}.`);
  const id: Input = { ...nodeId, read: (variables) => readToken(nodeId.read(variables))[1] };
  return selectRow(scope, field, rowById(scope, rowsOf(scope, table), id));
}

/** Null where the field is. */
function selectRoot(outer: Scope, field: Selected): Sql {
  if (field.name === "_metadata") return asText(writeMetadata(outer, field));
  if (field.name === "_metadatas") return asText(writeMetadatas(outer, field));
  const { scope, args } = enter(outer, field);
  const root = scope.statement.environment.rootFields.get(field.name);
  if (args.nodeId) return selectByNodeId(scope, field, args.nodeId, root?.table);
  if (!root) throw new BadInput(NOT_A_NODE_ID);
  const rows = rowsOf(scope, root.table);
  if (args.id) return selectRow(scope, field, rowById(scope, rows, args.id));
  return asText(writeConnection(scope, field, args, root.isSearch ? matching(scope, rows, args.search) : rows));
}

function column(statement: Statement, path: string[], select: (scope: Scope) => Sql): Sql {
  const scope: Scope = { statement, path, times: 1, points: [] };
  const value = select(scope);
  const checks = scope.points.flatMap((point) => pointChecks(statement.environment.layout, point));
  return sql`coalesce(${join([...checks, value])}, 'null')`;
}

/** `_entity` of a subscription's event. With `removed`, it is the row's last version. */
export function compileEntity(statement: Statement, field: Selected, table: Table, id: Input, removed: boolean): Sql {
  const { layout } = statement.environment;
  return column(statement, [field.key], (scope) => {
    const rows = rowsOf(scope, table);
    if (!removed) return selectRow(scope, field, rowById(scope, rows, id));
    const { alias, conditions } = rowById(scope, rows, id);
    const source = sql`(select * from ${trusted(historyTable(layout, table.entity))} ${alias} where ${join(conditions)}
      order by ${identifier(versionColumns(layout).to)} desc, ${identifier(versionColumns(layout).from)} desc limit 1) ${alias}`;
    return selectRow(scope, field, { ...rows, source });
  });
}

const OWN_FIELDS = ["node", "_metadata", "_metadatas"];

export function compileOperation(statement: Statement, operation: OperationDefinitionNode): CompiledOperation {
  const { schema, rootFields } = statement.environment;
  const queryType = assertObjectType(schema.getQueryType());
  const compiled: CompiledOperation = { columns: [], template: [], outcomes: new Map(), complete: true };
  const { columns, template, outcomes } = compiled;
  const countText = meter("text");

  function isRootAgain(field: Selected): boolean {
    if (field.name !== "node") return field.name === "query";
    return enter({ statement, path: [], times: 1, points: [] }, field).args.nodeId?.value === ROOT_NODE_ID;
  }

  function addField(field: Selected, path: string[]): void {
    if (field.name === "__typename") template.push(`"${queryType.name}"`);
    else if (field.name === "nodeId") template.push(`"${ROOT_NODE_ID}"`);
    else if (isRootAgain(field)) addFields(subfields(statement, field, queryType.name), path);
    else if (!rootFields.has(field.name) && !OWN_FIELDS.includes(field.name)) compiled.complete = false;
    else {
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
