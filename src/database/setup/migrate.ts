// Brings tables from one model to another without losing a value.

import type { Entity, EnumType, Model, Property } from "../../project/model.js";
import { inSchema, quote, sqlType } from "../names.js";
import type { Layout, Sql } from "../types.js";
import {
  bothTables,
  columnDdl,
  columnType,
  commentsDdl,
  declaredIndexes,
  entityDdl,
  enumDdl,
  fullTextDdl,
  literal,
  searchIndexes,
} from "./ddl.js";
import { pairByName } from "./model-differences.js";
import { dropRoutingDdl, moveLongRows, readLongFields } from "./overflow.js";

/**
 * Creates and alters what `wanted` needs, given that the tables of `layout` exist. Returns the model that they then
 * have, which is `wanted` unless that would drop something or require a value that stored rows may lack.
 */
export async function migrateTables(sql: Sql, layout: Layout, wanted: Model): Promise<Model> {
  const before = layout.model;
  const model = withoutLoss(before, wanted);
  const next = { ...layout, model };
  const entities = pairByName(model.entities, before.entities);
  await execAll(sql, [
    ...pairByName(model.enums, before.enums).flatMap(([type, old]) =>
      old ? newValuesDdl(next, old, type) : enumDdl(next, type),
    ),
    ...entities.flatMap(([entity, old]) => (old ? [] : entityDdl(next, entity))),
  ]);
  for (const [entity, old] of entities) {
    if (old && JSON.stringify(old) !== JSON.stringify(entity)) await alterEntity(sql, layout, old, next, entity);
  }
  const unused = missingFrom(model.enums, before.enums);
  await execAll(
    sql,
    unused.map((type) => `drop type ${inSchema(layout, type.sqlName)}`),
  );
  return model;
}

async function execAll(sql: Sql, statements: string[]): Promise<void> {
  if (statements.length > 0) await sql.exec(statements.join(";\n"));
}

/** The model of some entities alone. */
export function partOfModel(model: Model, entities: Entity[]): Model {
  const used = usedTypes(entities, model);
  return {
    entities,
    enums: model.enums.filter(({ name }) => used.has(name)),
    jsonTypes: model.jsonTypes.filter(({ name }) => used.has(name)),
  };
}

function usedTypes(entities: Entity[], { jsonTypes }: Model): Set<string> {
  const used = new Set(entities.flatMap(({ fields }) => fields.map(({ type }) => type.name)));
  for (const name of used) {
    for (const { type } of jsonTypes.find((json) => json.name === name)?.properties ?? []) used.add(type.name);
  }
  return used;
}

function missingFrom<Item extends { name: string }>(present: Item[], items: Item[]): Item[] {
  return pairByName(items, present).flatMap(([item, match]) => (match ? [] : [item]));
}

function withoutLoss(before: Model, wanted: Model): Model {
  const entities = [
    ...pairByName(wanted.entities, before.entities).map(([entity, old]) =>
      old ? { ...entity, fields: mergeProperties(old.fields, entity.fields) } : entity,
    ),
    ...missingFrom(wanted.entities, before.entities),
  ];
  const jsonTypes = pairByName(wanted.jsonTypes, before.jsonTypes).map(([type, old]) =>
    old ? { ...type, properties: mergeProperties(old.properties, type.properties) } : type,
  );
  const enums = pairByName(wanted.enums, before.enums).map(([type, old]) =>
    old ? { ...type, values: mergeValues(old.values, type.values) } : type,
  );
  const stillUsed = partOfModel(before, entities);
  return {
    entities,
    enums: [...enums, ...missingFrom(enums, stillUsed.enums)],
    jsonTypes: [...jsonTypes, ...missingFrom(jsonTypes, stillUsed.jsonTypes)],
  };
}

function mergeProperties<Item extends Property>(before: Item[], wanted: Item[]): Item[] {
  return [
    ...pairByName(wanted, before).map(([item, old]) => ({ ...item, nullable: item.nullable || !old || old.nullable })),
    ...missingFrom(wanted, before).map((item) => ({ ...item, nullable: true })),
  ];
}

/** PostgreSQL can put a value anywhere in an enum, but can neither drop nor move one. */
function mergeValues(before: string[], wanted: string[]): string[] {
  const kept = wanted.filter((value) => before.includes(value));
  return kept.join() === before.join() ? wanted : [...new Set([...before, ...wanted])];
}

function newValuesDdl(layout: Layout, old: EnumType, { sqlName, values }: EnumType): string[] {
  return values.flatMap((value, position) => {
    if (old.values.includes(value)) return [];
    const place = position === 0 ? `before ${literal(old.values[0])}` : `after ${literal(values[position - 1])}`;
    return `alter type ${inSchema(layout, sqlName)} add value ${literal(value)} ${place}`;
  });
}

export async function alterEntity(
  sql: Sql,
  oldLayout: Layout,
  old: Entity,
  layout: Layout,
  entity: Entity,
): Promise<void> {
  const alter = (actions: string[]): string[] =>
    actions.length === 0 ? [] : bothTables(layout, entity).map((table) => `alter table ${table} ${actions.join(", ")}`);
  const widenings: string[] = [];
  const casts: string[] = [];
  for (const [field, oldField] of pairByName(entity.fields, old.fields)) {
    const [column, type] = [quote(field.column), columnType(layout, field)];
    if (!oldField) widenings.push(`add ${columnDdl(layout, field)}`);
    else if (field.nullable && !oldField.nullable) widenings.push(`alter ${column} drop not null`);
    // Through text, a value that does not fit fails the change, where a direct cast would round it.
    if (oldField && columnType(oldLayout, oldField) !== type) {
      casts.push(`alter ${column} type ${type} using ${column}::text::${sqlType(layout, field)}`);
    }
  }
  const searchChanged = casts.length > 0 || JSON.stringify(old.fullText) !== JSON.stringify(entity.fullText);
  const [oldIndexes, indexes] = [declaredIndexes(oldLayout, old), declaredIndexes(layout, entity)];
  const newIndexes = missingFrom(oldIndexes, indexes).map(({ ddl }) => ddl());
  const longFields = await readLongFields(sql, layout, entity);
  await execAll(sql, [
    ...(longFields.length > 0 ? dropRoutingDdl(layout, entity) : []),
    ...missingFrom(indexes, oldIndexes).map(({ name }) => `drop index if exists ${inSchema(layout, name)}`),
    ...alter(searchChanged && old.fullText ? ["drop _tsv"] : []),
    ...alter([...widenings, ...casts]),
    ...(searchChanged
      ? [...fullTextDdl(layout, entity), ...searchIndexes(layout, entity).map(({ ddl }) => ddl())]
      : []),
  ]);
  if (newIndexes.length > 0 || longFields.length > 0) await moveLongRows(sql, layout, entity, longFields);
  await execAll(sql, [...newIndexes, ...commentsDdl(layout, entity)]);
}
