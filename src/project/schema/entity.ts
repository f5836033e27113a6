import type { ASTNode, FieldDefinitionNode, ObjectTypeDefinitionNode } from "graphql";
import type { DerivedField, Entity, Field, Index, ScalarType, ScalarValueType } from "../model.js";
import { choices } from "../spelling.js";
import { columnName, MAX_SQL_NAME_LENGTH, OWN_COLUMN, OWN_TABLE, SYSTEM_COLUMNS, tableName } from "../sql-names.js";
import { described, type KnownTypes, readProperty, shapeOf } from "./properties.js";
import { type FoundDirectives, readDirectives, refuse, refuseRepeats, type SchemaDefinitions } from "./syntax.js";

const ID_TYPES = ["BigInt", "Int", "Float", "ID", "String"];
/** What a subgraph may write in place of `ID`. */
const SUBGRAPH_IDS = new Map<string, ScalarValueType>([
  ["String", { kind: "scalar", name: "String" }],
  ["Bytes", { kind: "scalar", name: "String", hex: true }],
  ["Int8", { kind: "scalar", name: "BigInt" }],
]);
/** PostgreSQL's own limits. The first leaves room for the columns that place a version. */
const MAX_FIELDS = 1590;
const MAX_INDEXED_FIELDS = 31;

function fieldDirectives(node: FieldDefinitionNode, definitions: SchemaDefinitions): FoundDirectives {
  return readDirectives(node, ["index", "derivedFrom", "dbType", "deprecated"], definitions);
}

export function readIdType(
  { name, fields }: ObjectTypeDefinitionNode,
  definitions: SchemaDefinitions,
): ScalarValueType {
  const id = fields?.find((field) => field.name.value === "id");
  if (!id) refuse(name, `The entity ${name.value} has no id. Add the field "id: ID!".`);
  const { named, nullable, list } = shapeOf(id);
  const asWritten = SUBGRAPH_IDS.get(named.name.value);
  if ((named.name.value !== "ID" && !asWritten) || nullable || list) {
    refuse(id.type, `The id of ${name.value} must be "ID!", "String!", "Bytes!" or, for a number, "Int8!".`);
  }
  const { dbType } = fieldDirectives(id, definitions);
  if (dbType && !ID_TYPES.includes(dbType.type)) {
    refuse(dbType.node, `An id cannot be stored as "${dbType.type}". ${choices(dbType.type, ID_TYPES)}`);
  }
  if (!dbType && asWritten) return asWritten;
  return { kind: "scalar", name: !dbType || dbType.type === "ID" ? "String" : (dbType.type as ScalarType) };
}

export function readEntity(node: ObjectTypeDefinitionNode, directives: FoundDirectives, scope: KnownTypes): Entity {
  const name = node.name.value;
  const entity: Entity = { name, table: tableName(name), fields: [], derived: [], indexes: [], ...described(node) };
  checkLength(node.name, "table", entity.table);
  if (OWN_TABLE.test(entity.table)) {
    refuse(
      node.name,
      `"${name}" would have the table "${entity.table}", a name that Chainloom keeps for itself. Rename it.`,
    );
  }
  if ((node.fields?.length ?? 0) > MAX_FIELDS) {
    refuse(node.name, `${name} has more than ${MAX_FIELDS} fields, which no table can hold. Split it.`);
  }
  const stored = (node.fields ?? []).flatMap((fieldNode) => {
    const field = addField(entity, fieldNode, scope);
    return field ? [{ name: fieldNode.name, column: field.column }] : [];
  });
  refuseRepeats(
    stored,
    ({ column }) => column,
    (first, second, column) => `"${first}" and "${second}" would share the column "${column}". Rename one of them.`,
  );
  if (directives.compositeIndexes) addCompositeIndexes(entity, directives.compositeIndexes);
  if (directives.fullText) addFullText(entity, directives.fullText);
  return entity;
}

export function checkLength(node: ASTNode, what: string, sqlName: string): void {
  if (sqlName.length <= MAX_SQL_NAME_LENGTH) return;
  refuse(
    node,
    `The ${what} "${sqlName}" is over PostgreSQL's limit of ${MAX_SQL_NAME_LENGTH} characters. Shorten the name.`,
  );
}

/** Returns the field if it has a column. */
function addField(entity: Entity, node: FieldDefinitionNode, scope: KnownTypes): Field | undefined {
  const { index, derivedFrom, dbType } = fieldDirectives(node, scope.definitions);
  const isId = node.name.value === "id";
  if (dbType && !isId) refuse(dbType.node, "@dbType can only be on the id. Remove it.");
  if (derivedFrom) {
    entity.derived.push(readDerived(node, derivedFrom.field, scope));
    return undefined;
  }
  const field = readField(entity, node, scope);
  checkLength(node.name, "column", field.column);
  if (SYSTEM_COLUMNS.includes(field.column)) {
    refuse(node.name, `PostgreSQL keeps the column name "${field.column}" for itself. Rename the field.`);
  }
  if (OWN_COLUMN.test(field.column)) {
    refuse(node.name, `Chainloom keeps the column name "${field.column}" for itself. Rename the field.`);
  }
  if (isId) entity.fields.unshift(field);
  else entity.fields.push(field);

  if (field.type.kind === "json") {
    if (index)
      refuse(index.node, "A JSON field takes no @index: its type's @jsonField(indexed: ...) decides. Remove it.");
    if (scope.indexedJsonTypes.has(field.type.name))
      addIndex(entity, { fields: [field.name], unique: false, method: "gin" });
  } else if (index || field.relation) {
    const unique = index?.unique === true && field.type.kind !== "enum";
    addIndex(entity, { fields: [field.name], unique, method: "btree" });
  }
  return field;
}

function readField(entity: Entity, node: FieldDefinitionNode, scope: KnownTypes): Field {
  const name = node.name.value;
  const { named, ...shape } = shapeOf(node);
  const target = named.name.value;
  const idType = scope.idTypes.get(name === "id" ? entity.name : target);
  if (!idType) return { ...readProperty(node, scope), column: columnName(name) };
  const reference = { type: idType, ...shape, ...described(node) };
  if (name === "id") return { name, column: name, ...reference };
  if (shape.list) {
    refuseForgottenDerivedFrom(entity, node, scope.definitions);
    return { name, column: columnName(name), ...reference };
  }
  return { name: `${name}Id`, column: columnName(`${name}Id`), ...reference, relation: { name, target } };
}

/** A list of entities holds their ids, as in a subgraph. Only subgraphs say `immutable`, so there it is surely meant. */
function refuseForgottenDerivedFrom(entity: Entity, node: FieldDefinitionNode, { objects }: SchemaDefinitions): void {
  const [owner, target] = [entity.name, shapeOf(node).named.name.value].map((name) =>
    objects.find((each) => each.name.value === name),
  );
  if (owner?.directives?.some((each) => each.arguments?.some(({ name }) => name.value === "immutable"))) return;
  const back = target?.fields?.find((field) => !shapeOf(field).list && shapeOf(field).named.name.value === entity.name);
  if (!back) return;
  refuse(
    node.name,
    `"${node.name.value}" is a list of entities that point back. To have it looked up, add ` +
      `@derivedFrom(field: "${back.name.value}"). To store their ids yourself, make it [ID!].`,
  );
}

function readDerived(node: FieldDefinitionNode, relation: string, scope: KnownTypes): DerivedField {
  const { named, list } = shapeOf(node);
  const source = named.name.value;
  if (!scope.idTypes.has(source)) {
    const entities = [...scope.idTypes.keys()];
    refuse(named, `@derivedFrom needs an entity, and ${source} is not one. ${choices(source, entities)}`);
  }
  return { name: node.name.value, source, sourceField: `${relation}Id`, list, ...described(node) };
}

/** Checks the other side of each `@derivedFrom`, and gives it the index that the lookup needs. */
export function linkDerivedFields(entity: Entity, node: ObjectTypeDefinitionNode, entities: Map<string, Entity>): void {
  for (const { name, source, sourceField, list } of entity.derived) {
    const holder = entities.get(source);
    const field = holder?.fields.find((candidate) => candidate.name === sourceField);
    if (!holder || !field) {
      const relation = sourceField.slice(0, -"Id".length);
      const back = holder?.fields.flatMap((other) =>
        other.relation?.target === entity.name ? other.relation.name : [],
      );
      refuse(
        node.fields?.find((candidate) => candidate.name.value === name) ?? node,
        `"${name}" is derived from "${relation}", which is not a relation of ${source}. ` +
          (back?.length ? choices(relation, back) : `Add "${relation}: ${entity.name}" to ${source}.`),
      );
    }
    addIndex(holder, { fields: [field.name], unique: !list, method: "btree" });
  }
}

function addIndex(entity: Entity, index: Index): void {
  const key = index.fields.join();
  if (key === "id") return;
  const same = entity.indexes.find(({ fields, method }) => method === index.method && fields.join() === key);
  if (same) same.unique ||= index.unique;
  else entity.indexes.push(index);
}

/** Directives call a relation by its name in the schema. */
function fieldNamed(entity: Entity, name: string, at: ASTNode): Field {
  const field = entity.fields.find((candidate) => candidate.name === name || candidate.relation?.name === name);
  const names = entity.fields.map((candidate) => candidate.relation?.name ?? candidate.name);
  return field ?? refuse(at, `${entity.name} has no stored field "${name}". ${choices(name, names)}`);
}

function addCompositeIndexes(entity: Entity, directive: Required<FoundDirectives>["compositeIndexes"]): void {
  const { node } = directive;
  const seen = new Set<string>();
  for (const names of directive.fields) {
    const fields = names.map((name) => fieldNamed(entity, name, node).name);
    const shown = `The index [${names.join(", ")}]`;
    if (fields.length === 0 || fields.length > MAX_INDEXED_FIELDS) {
      refuse(node, `${shown} must have from 1 to ${MAX_INDEXED_FIELDS} fields.`);
    }
    if (new Set(fields).size < fields.length) refuse(node, `${shown} names a field twice. Remove one.`);
    if (seen.has(fields.join())) refuse(node, `${shown} is listed twice. Remove one.`);
    seen.add(fields.join());
    addIndex(entity, { fields, unique: false, method: "btree" });
  }
}

function addFullText(entity: Entity, directive: Required<FoundDirectives>["fullText"]): void {
  const { node, language = "english" } = directive;
  if (directive.fields.length === 0) refuse(node, "@fullText needs at least one field. Name one, or remove it.");
  if (!/^[a-z_]+$/i.test(language)) {
    refuse(node, `"${language}" is not one of PostgreSQL's text search languages. Use one like "english" or "simple".`);
  }
  const fields = directive.fields.map((name) => {
    const field = fieldNamed(entity, name, node);
    if (field.type.name === "String" && !field.list) return field.name;
    return refuse(node, `@fullText can only search String, ID and relation fields. Remove "${name}" from it.`);
  });
  entity.fullText = { fields: [...new Set(fields)], language: language.toLowerCase() };
}
