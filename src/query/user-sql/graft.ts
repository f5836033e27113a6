// Adds the project's own views and functions to the generated API.

import {
  extendSchema,
  type GraphQLField,
  type GraphQLNamedType,
  GraphQLObjectType,
  type GraphQLSchema,
  type GraphQLType,
  getNamedType,
  isEnumType,
  isInputObjectType,
  isObjectType,
  isScalarType,
  isSpecifiedScalarType,
  parse,
  printType,
} from "graphql";
import type { Logger } from "../../common/log.js";
import type { Reader } from "../../database/reader-types.js";
import type { Layout } from "../../database/types.js";
import type { UserSql } from "../../database/user-sql.js";
import { byAlias } from "../schema/resolvers.js";
import type { QuerySettings } from "../settings.js";

export interface GraftParts {
  reader: Reader;
  layout: Layout;
  objects: UserSql;
  settings: QuerySettings;
  logger: Logger;
}

type Field = GraphQLField<unknown, unknown>;

/** PostGraphile needs it, and Node 20 lacks it. */
function providePromiseWithResolvers(): void {
  (Promise as { withResolvers?: () => object }).withResolvers ??= () => {
    const settlers = {};
    const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
    return { promise, ...settlers };
  };
}

function typesBelow(
  { type, args = [] }: { type: GraphQLType; args?: Field["args"] },
  found: Set<GraphQLNamedType>,
): Set<GraphQLNamedType> {
  for (const named of [type, ...args.map((arg) => arg.type)].map((each) => getNamedType(each))) {
    if (found.has(named)) continue;
    found.add(named);
    if (isObjectType(named) || isInputObjectType(named))
      for (const field of Object.values(named.getFields())) typesBelow(field, found);
  }
  return found;
}

/** Such as `StringFilter`, whose operators have the same names and meanings on both sides. */
function isOperatorFilter(type: GraphQLNamedType): boolean {
  return (
    isInputObjectType(type) && String(type.getFields().isNull?.type) === "Boolean" && "equalTo" in type.getFields()
  );
}

/** Whether the generated type of that name can stand for the reflected one. */
function isShared(reflected: GraphQLNamedType, generated: GraphQLNamedType): boolean {
  if (isEnumType(reflected) && isEnumType(generated))
    return reflected.getValues().every(({ name }) => generated.getValue(name));
  if (isOperatorFilter(reflected) && isOperatorFilter(generated)) return true;
  return reflected.name === "PageInfo" || (isScalarType(reflected) && isScalarType(generated));
}

function findClash(base: GraphQLSchema, field: Field): string | undefined {
  if (base.getQueryType()?.getFields()[field.name]) return `the field ${field.name}`;
  const clashing = [...typesBelow(field, new Set())].find((type) => {
    const generated = base.getType(type.name);
    return generated && !isShared(type, generated);
  });
  return clashing && `the type ${clashing.name}`;
}

export async function addUserSql(base: GraphQLSchema, parts: GraftParts): Promise<GraphQLSchema> {
  const { reader, layout, objects, settings, logger } = parts;
  providePromiseWithResolvers();
  // Without it, PostGraphile prints advice into the log.
  process.env.GRAPHILE_ENV ??= "production";
  const [{ reflect }, { createDelegate }] = await Promise.all([import("./reflect.js"), import("./delegate.js")]);
  const reflection = await reflect(reader, layout, objects);
  const root = reflection.schema.getQueryType();
  if (!root) return base;

  const fields = Object.values(root.getFields()).filter((field) => {
    const source = reflection.rootFields.get(field.name);
    const clash = source && findClash(base, field);
    if (clash) logger.error(`"${source}" of sql/views/ is left out of the API, which already has ${clash}. Rename it.`);
    return source && !clash;
  });
  const unreflected = objects.functions.filter((name) => ![...reflection.rootFields.values()].includes(name));
  if (unreflected.length > 0) {
    logger.info(
      `These functions of sql/views/ are not root fields: ${unreflected.join(", ")}. One must be stable or immutable, and not overloaded.`,
    );
  }
  if (fields.length === 0) return base;

  const reached = fields.reduce((found, field) => typesBelow(field, found), new Set<GraphQLNamedType>());
  const added = [...reached].filter(({ name }) => !base.getType(name));
  const configs = root.toConfig().fields;
  const extension = new GraphQLObjectType({
    name: "Query",
    fields: Object.fromEntries(fields.map(({ name }) => [name, configs[name]])),
  });
  const definitions = added.filter((type) => !isSpecifiedScalarType(type)).map(printType);
  const schema = extendSchema(base, parse([...definitions, `extend ${printType(extension)}`].join("\n")));

  for (const type of added.map(({ name }) => schema.getType(name)).filter(isObjectType)) {
    for (const field of Object.values(type.getFields())) field.resolve = byAlias;
  }
  const delegate = createDelegate(reflection, settings);
  const rootFields = schema.getQueryType()?.getFields() ?? {};
  for (const { name } of fields) rootFields[name].resolve = delegate;
  return schema;
}
