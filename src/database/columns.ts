import type { Entity, Field, Model } from "../project/model.js";
import { quote } from "./names.js";

/** A column as the text that the store reads: Unix ms for a date, `0x` hex for bytes, and JSON for any list. */
export function columnText({ column, type, list }: Field): string {
  const name = quote(column);
  if (list) return `to_json(${name})::text`;
  if (type.kind === "scalar" && type.name === "Date") return `(extract(epoch from ${name}) * 1000)::bigint::text`;
  if (type.kind === "scalar" && type.name === "Bytes") return `'0x' || encode(${name}, 'hex')`;
  if (type.kind === "scalar" && type.name === "BigDecimal") return `trim_scale(${name})::text`;
  return `${name}::text`;
}

export function columnList(entity: Entity, more: string[]): string {
  return [...entity.fields.map(({ column }) => quote(column)), ...more].join(", ");
}

export function entityNamed({ entities }: Model, name: string): Entity {
  const entity = entities.find((each) => each.name === name);
  if (!entity) throw new Error(`The model has no entity "${name}".`);
  return entity;
}

const NEEDS_ESCAPE = /[\\\t\n\r]/;
const ESCAPES: Record<string, string> = { "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** Text as a cell of COPY's format. */
export function copyText(text: string): string {
  return NEEDS_ESCAPE.test(text) ? text.replace(/[\\\t\n\r]/g, (character) => ESCAPES[character]) : text;
}

const UNESCAPES = Object.fromEntries(Object.entries(ESCAPES).map(([character, escaped]) => [escaped, character]));

export function fromCopyText(cell: string): string | null {
  return cell === "\\N" ? null : cell.replace(/\\./g, (escaped) => UNESCAPES[escaped]);
}
