// A schema from format 1 orders text as its database does. Once it has nothing indexed, it gets the order of new ones.

import { codeOf } from "../../common/errors.js";
import { inSchema } from "../names.js";
import type { Sql } from "../types.js";
import { alterEntity } from "./migrate.js";
import { isEmpty } from "./plan.js";
import type { SchemaRequest } from "./request.js";
import { hashOf, NO_FILES, readStoredProject } from "./stored.js";
import { detachViews } from "./user-files.js";

/** Something made by hand depends on a view that is to be dropped, or on a column that is to be altered or dropped. */
const IN_USE_CODES = ["user-sql-in-use", "0A000", "2BP01"];

/** Under the schema's lock. Returns a warning, with nothing changed, if something is in the way. */
export async function adoptByteOrder(sql: Sql, request: SchemaRequest): Promise<string[]> {
  const stored = await readStoredProject(sql, request.schema);
  const files = request.files?.texts ?? NO_FILES;
  // The views are made again, which only a node with the schema's own files may do.
  if (stored?.filesHash !== hashOf(files) || !(await isEmpty(sql, stored))) return [];
  const { layout } = stored;
  await sql.exec("savepoint byte_order");
  try {
    const next = { ...layout, byteOrder: true };
    const attachViews = await detachViews(sql, layout);
    for (const entity of layout.model.entities) await alterEntity(sql, layout, entity, next, entity);
    await attachViews(next, files);
    await sql.exec(`update ${inSchema(layout, "_schema")} set byte_order = true, revision = revision + 1`);
    await sql.exec("release byte_order");
    return [];
  } catch (error) {
    if (!IN_USE_CODES.includes(codeOf(error) ?? "")) throw error;
    await sql.exec("rollback to byte_order; release byte_order");
    return [
      `"${layout.schema}" goes on ordering text as its database does, since a view made by hand depends on its tables. ` +
        "To order text by its bytes, move that view into sql/views/ and wipe again, or use a new --db-schema.",
    ];
  }
}
