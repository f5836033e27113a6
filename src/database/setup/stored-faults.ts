// Finds what stored rows hold that a node would no longer write. None of it keeps a schema from opening.

import type { Entity, Index } from "../../project/model.js";
import { columnText } from "../columns.js";
import { currentTable, inSchema, quote } from "../names.js";
import type { Layout, Sql } from "../types.js";
import { fieldsOfIndex, showValues } from "../unique.js";

const MAX_NAMED_VALUES = 10;
const MAX_NAMED_ROWS = 5;
const REBUILD = 'index into a new --db-schema or run "chainloom reindex --wipe"';

/** Warnings for the log. It may read tables whole, so it is called without the schema's lock. */
export async function findStoredFaults(sql: Sql, layout: Layout): Promise<string[]> {
  const cutFields = Object.keys(layout.cutValues ?? {});
  const cut =
    `Chainloom 0.1 cut long values of ${cutFields.join(", ")} short in "${layout.schema}". Handlers find those rows ` +
    `by the whole value, but the API serves what was stored. To get them whole, ${REBUILD}.`;
  return [...(cutFields.length > 0 ? [cut] : []), ...(await findClashes(sql, layout))];
}

/** Commits allow no new clash, so an index that was found free of them is not read again. */
async function findClashes(sql: Sql, layout: Layout): Promise<string[]> {
  const table = inSchema(layout, "_schema");
  const [{ checked }] = await sql.query<{ checked: string[] }>(`select checked_indexes as checked from ${table}`);
  const [clean, warnings]: string[][] = [[], []];
  for (const entity of layout.model.entities) {
    for (const index of entity.indexes.filter(({ unique }) => unique)) {
      const name = `${entity.name}.${index.fields.join("+")}`;
      const clashes = checked.includes(name) ? undefined : await describeClashes(sql, layout, entity, index);
      if (!clashes) clean.push(name);
      else warnings.push(`${name} is unique, but stored rows of "${layout.schema}" share ${clashes}`);
    }
  }
  if (String(clean) !== String(checked)) {
    await sql.query(`update ${table} set checked_indexes = $1 where revision = $2`, [clean, layout.revision]);
  }
  return warnings;
}

async function describeClashes(sql: Sql, layout: Layout, entity: Entity, index: Index): Promise<string | undefined> {
  const fields = fieldsOfIndex(entity, index);
  const columns = fields.map(({ column }) => quote(column));
  const clashes = await sql.query<{ texts: string[]; ids: string[]; holders: number; total: number }>(
    `select array[${fields.map(columnText)}] as texts, (array_agg(id::text order by id))[:${MAX_NAMED_ROWS}] as ids,
       count(*)::int as holders, (count(*) over ())::int as total
     from ${currentTable(layout, entity)} stored where (${columns}) is not null
     group by ${columns} having count(*) > 1 order by ${columns.map((column) => `stored.${column}`)} limit ${MAX_NAMED_VALUES}`,
  );
  if (clashes.length === 0) return undefined;
  const lines = clashes.map(({ texts, ids, holders }) => {
    const more = holders > ids.length ? ` and ${holders - ids.length} more` : "";
    return `\n  - ${showValues(texts, ", ")}: rows ${showValues(ids, ", ")}${more}`;
  });
  const [{ total }] = clashes;
  return (
    `${total} of its values. They stay as they are, but no other row can take a value that is in use. ` +
    `To be rid of them, fix the handler, then ${REBUILD}.${lines.join("")}`
  );
}
