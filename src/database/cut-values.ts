// Format 1 cut a value that was too long for an index to its start and a digest of the whole. The rest is lost, but the
// whole value must still find such a row, and a cut id must stay the id of its row, since others refer to it.

import { createHash } from "node:crypto";
import type { Entity, Field } from "../project/model.js";
import { LONG_KEY_BYTES, SHORT_KEY_BYTES } from "./key-limits.js";
import { currentTable, historyTable, inSchema, quote, sqlType } from "./names.js";
import type { CutValues, Layout, Sql } from "./types.js";

const LIMITS = [SHORT_KEY_BYTES, LONG_KEY_BYTES];
const DIGEST_LENGTH = 64;

function isId({ name, relation }: Field): boolean {
  return name === "id" || relation !== undefined;
}

/** A relation goes by the id that it refers to. */
function keyOf(entity: Entity, { name, relation }: Field): string {
  return relation ? `${relation.target}.id` : `${entity.name}.${name}`;
}

function cutText(text: string, maxBytes: number): string {
  if (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes) return text;
  const ending = `…${createHash("sha256").update(text).digest("hex")}`;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(maxBytes - Buffer.byteLength(ending)));
  return text.slice(0, read) + ending;
}

/** In hex, where a byte takes two characters. */
function cutHex(hex: string, maxBytes: number): string {
  const maxCharacters = 2 + 2 * maxBytes;
  return hex.length <= maxCharacters ? hex : cutText(hex, maxCharacters - 1).replace("…", "");
}

/** For an id or a relation that has cut values: gives the id as it is stored. Any other id stays whole. */
export function storedIdOf(
  cut: CutValues | undefined,
  entity: Entity,
  field: Field,
): ((id: string) => string) | undefined {
  const listed = isId(field) ? cut?.[keyOf(entity, field)] : undefined;
  if (!listed) return undefined;
  const digests = new Set(listed);
  return (id) => {
    const short = cutText(id, SHORT_KEY_BYTES);
    return digests.has(short.slice(-DIGEST_LENGTH)) ? short : id;
  };
}

/** Whether a field that is no id may hold one value both whole and cut. */
export function hasCutValues(cut: CutValues | undefined, entity: Entity, field: Field): boolean {
  return cut?.[keyOf(entity, field)] !== undefined && !isId(field);
}

/** The other forms in which rows may hold this text, or these bytes in hex, in a field that is no id. */
export function cutFormsOf(cut: CutValues | undefined, entity: Entity, field: Field, value: unknown): string[] {
  if (!hasCutValues(cut, entity, field) || typeof value !== "string") return [];
  const shorten = field.type.name === "Bytes" ? cutHex : cutText;
  return LIMITS.map((limit) => shorten(value, limit)).filter((form) => form !== value);
}

/** A cut text ends within a character of its limit. Cut bytes are two short of it. */
function looksCut(layout: Layout, entity: Entity, field: Field): string | undefined {
  const [column, type] = [quote(field.column), sqlType(layout, field)];
  if (!isId(field) && !entity.indexes.some(({ fields }) => fields.includes(field.name))) return undefined;
  if (type === "bytea") return `octet_length(${column}) in (${LIMITS.map((limit) => limit - 2)})`;
  if (type !== "text") return undefined;
  const lengths = LIMITS.map((limit) => `octet_length(${column}) between ${limit - 3} and ${limit}`);
  return `((${lengths.join(" or ")}) and ${column} ~ '…[0-9a-f]{${DIGEST_LENGTH}}$')`;
}

/** Lists anew, in `_cut_values`, what the schema's tables hold of cut values. It reads each table once. */
export async function recordCutValues(sql: Sql, layout: Layout): Promise<void> {
  const list = inSchema(layout, "_cut_values");
  await sql.exec(`delete from ${list}`);
  for (const entity of layout.model.entities) {
    const fields = entity.fields.filter((field) => looksCut(layout, entity, field));
    if (fields.length === 0) continue;
    const tests = fields.map((field) => looksCut(layout, entity, field));
    const cells = fields.map((field, i) => {
      const digest = isId(field) ? `right(${quote(field.column)}, ${DIGEST_LENGTH})` : "''";
      return `(($1::text[])[${i + 1}], ${digest}, ${tests[i]})`;
    });
    for (const table of [currentTable(layout, entity), historyTable(layout, entity)]) {
      await sql.query(
        `insert into ${list} select "#field", "#digest" from (select * from ${table} where ${tests.join(" or ")}) stored,
           lateral (values ${cells}) cell ("#field", "#digest", "#cut") where "#cut" on conflict do nothing`,
        [fields.map((field) => keyOf(entity, field))],
      );
    }
  }
}
