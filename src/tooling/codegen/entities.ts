// Entity classes. Handlers call them several times for each event, so every instance has the same properties in the
// same order, and all checking is left to the store.

import { ChainloomError } from "../../common/errors.js";
import type { Entity, Field } from "../../project/model.js";
import type { DeclaredField } from "./declared-fields.js";
import { propertyImports, propertyLines, propertyType } from "./schema-types.js";
import { block, capitalise, createParameterNamer, docComment, quote } from "./syntax.js";

const CLASS_MEMBERS = ["save", "_name", "constructor"];

export function classNameOf(entity: Entity): string {
  return capitalise(entity.name);
}

export function entityFile(entity: Entity, declared: DeclaredField[]): string[] {
  refuseMemberNames(entity);
  const name = classNameOf(entity);
  const position = (field: Field): number => declared.findIndex((other) => other.name === schemaName(field));
  const fields = entity.fields.toSorted((a, b) => position(a) - position(b));
  const members = [
    propertyLines(fields, "declare "),
    constructorLines(fields),
    block("get _name(): string", [`return ${quote(entity.name)};`]),
    block(`save(): ${promiseOf(entity)}<void>`, [`return store.set(${quote(entity.name)}, this.id, this);`]),
    createLines(name, fields),
    ...lookups(entity, declared),
  ];
  return [
    'import type * as runtime from "../runtime";',
    ...propertyImports(fields, ".."),
    "",
    "declare const store: runtime.EntityStore;",
    "",
    ...block(`export type ${name}Props =`, propertyLines(fields), "};"),
    "",
    ...docComment(entity.description),
    ...block(`export class ${name}`, members.flatMap((member) => ["", ...member]).slice(1)),
  ];
}

/** An entity may itself be called `Promise`. */
function promiseOf(entity: Entity): string {
  return classNameOf(entity) === "Promise" ? "globalThis.Promise" : "Promise";
}

function schemaName(field: Field): string {
  return field.relation?.name ?? field.name;
}

function refuseMemberNames(entity: Entity): void {
  const clash = entity.fields.find((field) => CLASS_MEMBERS.includes(field.name));
  if (!clash) return;
  throw new ChainloomError(
    "bad-schema",
    `The field ${entity.name}.${clash.name} has a name that the entity's class needs for itself. Rename it in the schema.`,
  );
}

function constructorLines(fields: Field[]): string[] {
  const nameParameter = createParameterNamer();
  const parameters: string[] = [];
  const assignments = fields.map((field) => {
    if (field.nullable) return `this.${field.name} = undefined;`;
    const parameter = nameParameter(field.name);
    parameters.push(`${parameter}: ${propertyType(field)}`);
    return `this.${field.name} = ${parameter};`;
  });
  return block(`constructor(${parameters.join(", ")})`, assignments);
}

function createLines(name: string, fields: Field[]): string[] {
  const required = fields.filter((field) => !field.nullable).map((field) => `props.${field.name}`);
  const optional = fields
    .filter((field) => field.nullable)
    .map((field) => `entity.${field.name} = props.${field.name};`);
  return [
    "/** Nothing is stored until `save()`. */",
    ...block(`static create(props: ${name}Props): ${name}`, [
      `const entity = new this(${required.join(", ")});`,
      ...optional,
      "return entity;",
    ]),
  ];
}

function lookups(entity: Entity, declared: DeclaredField[]): string[][] {
  const name = classNameOf(entity);
  const promise = promiseOf(entity);
  const stored = quote(entity.name);
  const one = (signature: string, method: string, values: string): string[] =>
    block(`static ${signature}: ${promise}<${name} | undefined>`, [
      `return store.${method}<${name}Props>(${stored}, ${values}).then((row) => row && this.create(row));`,
    ]);
  const many = (opening: string, method: string, values: string): string[] =>
    block(`static ${opening}, options?: runtime.PageOptions<${name}>): ${promise}<${name}[]>`, [
      `return store.${method}<${name}Props>(${stored}, ${values}, options).then((rows) => rows.map((row) => this.create(row)));`,
    ]);

  const byField = entity.fields
    .filter((field) => hasOwnIndex(entity, field))
    .map((field) => {
      const opening = `getBy${capitalise(field.name)}(value: ${propertyType(field)}`;
      const values = `${quote(field.name)}, value`;
      const unique = declared.some((other) => other.name === schemaName(field) && other.unique);
      return unique && field.type.kind !== "enum"
        ? one(`${opening})`, "getOneByField", values)
        : many(opening, "getByField", values);
    });
  const id = `id: ${name}Props["id"]`;
  return [
    one(`get(${id})`, "get", "id"),
    many(`getByFields(filter: runtime.Condition<${name}Props>[]`, "getByFields", "filter"),
    ...byField,
    block(`static remove(${id}): ${promise}<void>`, [`return store.remove(${stored}, id);`]),
  ];
}

function hasOwnIndex(entity: Entity, field: Field): boolean {
  // Its method would be `getByFields`, which can look it up too.
  if (capitalise(field.name) === "Fields") return false;
  return entity.indexes.some(
    ({ fields, method }) => method === "btree" && fields.length === 1 && fields[0] === field.name,
  );
}
