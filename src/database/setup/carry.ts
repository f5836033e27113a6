// Which changes of schema.graphql a copy can carry its rows across, and how each column is then filled.

import { type Entity, type Field, isHexId, type Model } from "../../project/model.js";
import { columnText } from "../columns.js";
import { quote } from "../names.js";
import { pairByName, unsafeModelChanges } from "./model-differences.js";

/** For each type, those that its values can become by way of their text. One that does not fit fails the copy. */
const CONVERSIONS: Record<string, string[]> = {
  Int: ["BigInt", "BigDecimal", "Float", "String"],
  BigInt: ["Int", "BigDecimal", "String"],
  BigDecimal: ["Float", "String"],
  Float: ["String"],
  Boolean: ["String"],
  Bytes: ["String"],
  String: ["Int", "BigInt", "enum"],
  enum: ["String", "enum"],
};

interface Carriage {
  /** A sentence for each change that stored rows cannot be carried across. */
  obstacles: string[];
  /** The required fields for which stored rows may have no value. */
  unfilled: { entity: Entity; field: Field; isNew: boolean }[];
}

export function fieldLabel(entity: Entity, field: Field): string {
  return `${entity.name}.${field.relation?.name ?? field.name}`;
}

/** What gives `next`'s value, before a cast to its type, in a row that has `old`. Undefined if nothing can. */
export function conversion(old: Field, next: Field): string | undefined {
  const column = quote(old.column);
  const [from, to] = [old, next].map(({ type }) => (type.kind === "scalar" ? type.name : type.kind));
  if (old.list !== next.list || old.relation?.target !== next.relation?.target) return undefined;
  if (old.list && old.nullableItems && !next.nullableItems) return undefined;
  if (isHexId(next) && !isHexId(old)) return undefined;
  // Each schema has enum types of its own.
  if (from === "enum" && to === "enum") return `${column}::text`;
  if (from === to && old.type.name === next.type.name) return column;
  if (old.list || !CONVERSIONS[from]?.includes(to)) return undefined;
  // `numeric` would take a fraction, which no handler could read.
  if (from === "String" && to === "BigInt") return `regexp_replace(${column}, '^(?!-?[0-9]+$)', 'not a BigInt: ')`;
  return columnText(old);
}

export function planCarriage(before: Model, after: Model): Carriage {
  // Values of a JSON type are copied as they are, so each must fit the type's new form, less what that has lost.
  const jsonOnly = (model: Model, other: Model): Model => ({
    entities: [],
    enums: [],
    jsonTypes: pairByName(model.jsonTypes, other.jsonTypes).map(([type, kept]) => ({
      ...type,
      properties: type.properties.filter(({ name }) => kept?.properties.some((each) => each.name === name)),
    })),
  });
  const carriage: Carriage = { obstacles: unsafeModelChanges(jsonOnly(before, after), after), unfilled: [] };
  for (const [entity, oldEntity] of pairByName(after.entities, before.entities)) {
    for (const [field, old] of oldEntity ? pairByName(entity.fields, oldEntity.fields) : []) {
      if (old && !conversion(old, field)) {
        carriage.obstacles.push(`the stored values of ${fieldLabel(entity, field)} cannot be given its new type`);
      } else if (!field.nullable && (!old || old.nullable)) carriage.unfilled.push({ entity, field, isNew: !old });
    }
  }
  return carriage;
}
