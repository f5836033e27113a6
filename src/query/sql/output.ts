// Writes what a query selects as the objects and values of the response.

import type { Json } from "./fragment.js";
import { meter } from "./limits.js";
import { type Selected, subfields } from "./selection.js";
import { forResponse } from "./standard-scalars.js";
import type { Scope } from "./statement.js";
import { KINDS, type Value, writeValue } from "./value-kinds.js";

/** Like `writeValue` with the project's scalars, and notes a float, which may turn out to be one that JSON has no number for. */
export function writeOutput({ statement }: Scope, value: Value): Json {
  if (value.kind === KINDS.Float) statement.hasFloats = true;
  return writeValue(forResponse(statement.environment.layout, value));
}

type WriteField = (field: Selected, scope: Scope) => Json;

/** A row with more fields than this costs as much as several. */
const FIELDS_PER_ROW = 50;

export function writeFields(scope: Scope, fields: Selected[], write: WriteField): Json {
  scope.statement.countRows(scope.times * Math.floor(fields.length / FIELDS_PER_ROW));
  scope.statement.valueCount += scope.times * fields.length;
  const countText = meter("text");
  const members = fields.flatMap((field, i) => {
    const inner = { ...scope, path: [...scope.path, field.key] };
    const value = field.name === "__typename" ? [`"${field.parent.name}"`] : write(field, inner);
    const member = [`${i > 0 ? "," : ""}"${field.key}":`, ...value];
    for (const part of member) countText(typeof part === "string" ? part.length : part.text.length);
    return member;
  });
  return ["{", ...members, "}"];
}

export function writeObject(scope: Scope, field: Selected, write: WriteField): Json {
  return writeFields(scope, subfields(scope.statement, field), write);
}
