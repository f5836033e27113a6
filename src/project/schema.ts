import type { EnumTypeDefinitionNode, ObjectTypeDefinitionNode } from "graphql";
import { ChainloomError } from "../common/errors.js";
import type { EnumType, JsonType, Model, ValueType } from "./model.js";
import { checkLength, linkDerivedFields, readEntity, readIdType } from "./schema/entity.js";
import { described, type KnownTypes, readProperty, SCALARS, SUBGRAPH_SCALARS } from "./schema/properties.js";
import { addSubgraphSearches, isSchemaType, withoutInterfaces } from "./schema/subgraph.js";
import {
  checkNames,
  type FoundDirectives,
  readDefinitions,
  readDirectives,
  refuse,
  refuseRepeats,
  type SchemaDefinitions,
} from "./schema/syntax.js";
import { enumSqlName, tableName } from "./sql-names.js";
import { shownPath } from "./text-file.js";

interface MarkedType {
  node: ObjectTypeDefinitionNode;
  directives: FoundDirectives;
}

/** Reads `schema.graphql`. `file` is for messages. */
export function parseSchema(text: string, file: string): Model {
  const definitions = withoutInterfaces(readDefinitions(text, file));
  const types = definitions.objects.filter((node) => !isSchemaType(node)).map((node) => markType(node, definitions));
  const entityTypes = types.filter(({ directives }) => directives.entity);
  const jsonTypes = types.filter(({ directives }) => directives.jsonField);
  if (entityTypes.length === 0) {
    const fix = 'Run "chainloom import-abi", or add one such as: type Transfer @entity { id: ID! }';
    throw new ChainloomError("bad-schema", `${shownPath(file)}:1:1: The schema has no entity. ${fix}`);
  }
  const directivesByName = new Map(entityTypes.map(({ node, directives }) => [node.name.value, directives]));
  for (const node of definitions.objects.filter(isSchemaType)) addSubgraphSearches(node, directivesByName);
  const scope = scopeOf(definitions, entityTypes, jsonTypes);
  refuseRepeats(
    entityTypes.map(({ node }) => node),
    ({ name }) => tableName(name.value),
    (first, second, table) => `${first} and ${second} would share the table "${table}". Rename one of them.`,
  );
  const entities = entityTypes.map(({ node, directives }) => readEntity(node, directives, scope));
  const entitiesByName = new Map(entities.map((entity) => [entity.name, entity]));
  for (const [at, entity] of entities.entries()) linkDerivedFields(entity, entityTypes[at].node, entitiesByName);
  return {
    entities,
    enums: definitions.enums.map(readEnum),
    jsonTypes: jsonTypes.map(({ node }) => readJsonType(node, scope)),
  };
}

function markType(node: ObjectTypeDefinitionNode, definitions: SchemaDefinitions): MarkedType {
  const name = node.name.value;
  const directives = readDirectives(node, ["entity", "jsonField", "compositeIndexes", "fullText"], definitions);
  const { entity, jsonField, compositeIndexes, fullText } = directives;
  if (entity?.timeseries)
    refuse(entity.node, "Time series get no ids or aggregations here. Remove `timeseries`, and set both in handlers.");
  if (entity && jsonField) refuse(jsonField.node, `${name} cannot be both an @entity and a @jsonField. Keep one.`);
  const forEntities = compositeIndexes ?? fullText;
  if (forEntities && !entity) refuse(forEntities.node, `This directive is for entities. Mark ${name} with @entity.`);
  if (entity || jsonField) checkNames(node.fields ?? []);
  return { node, directives };
}

function scopeOf(definitions: SchemaDefinitions, entityTypes: MarkedType[], jsonTypes: MarkedType[]): KnownTypes {
  const valueTypes = new Map<string, ValueType>(SCALARS.map((name) => [name, { kind: "scalar", name }]));
  valueTypes.set("ID", { kind: "scalar", name: "String" });
  for (const { name } of [...definitions.objects, ...definitions.enums]) {
    if (valueTypes.has(name.value)) refuse(name, `${name.value} is the name of a built-in type. Choose another.`);
  }
  for (const [written, name] of Object.entries(SUBGRAPH_SCALARS)) {
    if (!definitions.objects.some((node) => node.name.value === written))
      valueTypes.set(written, { kind: "scalar", name });
  }
  for (const { name } of definitions.enums) valueTypes.set(name.value, { kind: "enum", name: name.value });
  for (const { node } of jsonTypes) valueTypes.set(node.name.value, { kind: "json", name: node.name.value });
  const indexed = jsonTypes.filter(({ directives }) => directives.jsonField?.indexed !== false);
  return {
    definitions,
    valueTypes,
    idTypes: new Map(entityTypes.map(({ node }) => [node.name.value, readIdType(node, definitions)])),
    indexedJsonTypes: new Set(indexed.map(({ node }) => node.name.value)),
  };
}

function readEnum(node: EnumTypeDefinitionNode): EnumType {
  const name = node.name.value;
  const values = node.values ?? [];
  if (values.length === 0) refuse(node.name, `The enum ${name} has no values. Add one, or remove it.`);
  refuseRepeats(
    values,
    (value) => value.name.value,
    (value) => `The enum ${name} has "${value}" twice. Remove one.`,
  );
  for (const value of values) checkLength(value.name, "enum value", value.name.value);
  return { name, sqlName: enumSqlName(name), values: values.map((value) => value.name.value), ...described(node) };
}

function readJsonType(node: ObjectTypeDefinitionNode, scope: KnownTypes): JsonType {
  const name = node.name.value;
  if (!node.fields?.length) refuse(node.name, `The type ${name} has no fields. Add one, or remove it.`);
  // SubQuery accepts @index here, to no effect.
  for (const field of node.fields) readDirectives(field, ["index", "deprecated"], scope.definitions);
  return { name, properties: node.fields.map((field) => readProperty(field, scope)), ...described(node) };
}
