// Compiles a subscription once, so that an event costs neither graphql-js nor a statement of its own.

import { type ExecutionResult, GraphQLError, type GraphQLResolveInfo } from "graphql";
import { storedIdOf } from "../../database/cut-values.js";
import type { ApiTable } from "../../project/api/catalog.js";
import { reword } from "../errors.js";
import { sql } from "../sql/fragment.js";
import { compileEntity } from "../sql/operation.js";
import { mayHoldOddFloat } from "../sql/plan.js";
import { cutPagesNote, cutPaths, failureOf, isFailure, withoutMarks } from "../sql/response.js";
import { argumentsOf, type Selected, subfields } from "../sql/selection.js";
import { selectColumns } from "../sql/size-guard.js";
import { type Environment, Statement } from "../sql/statement.js";
import { writeCursor } from "./cursor.js";
import { planFilter } from "./filter.js";
import type { EntityPlan, MutationType, RowEvent, SubscriptionPlan } from "./types.js";
import { parsedRow, versionsByKey } from "./versions.js";

/** A statement stops giving rows once they are past this. */
const MAX_BATCH_BYTES = 4_000_000;

/** The statement gives, for the first of the keys at least, whether the version was found and each field's JSON. */
function planEntities(
  statement: Statement,
  table: ApiTable,
  root: Selected,
  fields: Selected[],
): EntityPlan | undefined {
  if (fields.length === 0) return undefined;
  const { layout } = statement.environment;
  const source = sql`${parsedRow(layout, table, sql`_version.version`)} _row`;
  const row = { table, alias: sql`_row`, source, conditions: [] };
  const columns = fields.map((field) => compileEntity(statement, [root.key, field.key], field, row));
  const { text, bind } = statement.finish(selectColumns(statement, columns));
  const values = bind(statement.request.variables);
  const names = fields.map((_, i) => `c${i}`);
  const size = names.map((name) => `coalesce(octet_length(${name}), 0)`).join(" + ");
  return {
    text: `select found, ${names} from (
      select n, (version is not null)::text as found, ${names},
        sum(${size}) over (order by n rows between unbounded preceding and 1 preceding) as earlier
      from ${versionsByKey(layout, table, sql`$${values.length + 1}`).text} _version, lateral (${text} offset 0) _json (${names})
    ) _sized where coalesce(earlier, 0) < ${MAX_BATCH_BYTES} order by n`,
    values,
  };
}

function responder(
  { environment: { layout, settings }, hasFloats, limitedPages }: Statement,
  entity: string,
  root: Selected,
  fields: Selected[],
): SubscriptionPlan["respond"] {
  function ownValue({ name, parent }: Selected, { change, type }: RowEvent): unknown {
    if (name === "id") return change.id;
    if (name === "mutation_type") return type;
    if (name === "cursor") return writeCursor(entity, change);
    return name === "exists" ? change.exists : parent.name;
  }
  return (event, columns) => {
    const payload: Record<string, unknown> = {};
    const result: ExecutionResult = { data: { [root.key]: payload } };
    const cut = new Set<number>();
    let next = 0;
    for (const field of fields) {
      payload[field.key] = field.name === "_entity" ? null : ownValue(field, event);
      if (field.name !== "_entity" || (!event.change.exists && layout.history === "off")) continue;
      const column = columns[next++];
      if (column !== null && !isFailure(column)) payload[field.key] = JSON.parse(withoutMarks(column, cut));
      else {
        const place = new GraphQLError("", { nodes: field.nodes, path: [root.key, field.key] });
        result.errors = [...(result.errors ?? []), reword(place, failureOf(column, settings))];
      }
    }
    if (cut.size > 0) result.extensions = cutPagesNote(cutPaths(cut, limitedPages), settings);
    return { result, needsChecking: hasFloats && columns.some((column) => mayHoldOddFloat(column ?? "")) };
  };
}

export function planSubscription(
  environment: Environment,
  table: ApiTable,
  info: GraphQLResolveInfo,
): SubscriptionPlan {
  const request = { fragments: info.fragments, variables: info.variableValues };
  const statement = new Statement(environment, request, true);
  const root = { key: String(info.path.key), name: info.fieldName, nodes: info.fieldNodes, parent: info.parentType };
  const { id, mutation, filter, after } = argumentsOf(statement, root);
  const fields = subfields(statement, root);
  const entityFields = fields.filter(({ name }) => name === "_entity");
  const storedId = storedIdOf(environment.layout.cutValues, table.entity, table.columns[0].field);
  return {
    layout: environment.layout,
    entity: table.entity.name,
    ids: id && new Set((id.value as string[]).map((given) => storedId?.(given) ?? given)),
    mutations: mutation?.value as MutationType[] | undefined,
    after: after && String(after.value),
    survivesGaps: !after && !filter && fields.every(({ name }) => name !== "cursor"),
    ...(filter ? planFilter(environment, request, table, filter) : { operands: "[]" }),
    entityPlan: planEntities(statement, table, root, entityFields),
    respond: responder(statement, table.entity.name, root, fields),
  };
}
