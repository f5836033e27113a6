// TypeScript for as much of JSON Schema as `cosmwasm-schema` writes.

import { identifier, propertyKey } from "../../../../tooling/codegen/syntax.js";

export interface Schema {
  title?: string;
  description?: string;
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  oneOf?: Schema[];
  anyOf?: Schema[];
  allOf?: Schema[];
  items?: Schema | Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: boolean | Schema;
  definitions?: Record<string, Schema>;
}

/** A Rust type such as `Vec<Coin>` has a title like `Array_of_Coin`. */
export function typeNameOf(title: string): string {
  return identifier(title.replace(/(?:^|[_ ]+)(\w)/g, (_, letter: string) => letter.toUpperCase()));
}

/** `prefix` goes before the name of each type that is referred to. */
export function typeOf(schema: Schema, prefix = ""): string {
  const inner = (each: Schema): string => typeOf(each, prefix);
  if (schema.$ref) return prefix + typeNameOf(schema.$ref.slice(schema.$ref.lastIndexOf("/") + 1));
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ") || "never";
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) return choices.map(inner).join(" | ") || "never";
  if (schema.allOf?.length) return schema.allOf.map((part) => `(${inner(part)})`).join(" & ");
  if (Array.isArray(schema.type)) return schema.type.map((type) => inner({ ...schema, type })).join(" | ");
  switch (schema.type) {
    case "array":
      return Array.isArray(schema.items)
        ? `[${schema.items.map(inner).join(", ")}]`
        : `(${inner(schema.items ?? {})})[]`;
    case "object": {
      const { properties, additionalProperties: others } = schema;
      if (!properties && others) return `{ [key: string]: ${others === true ? "unknown" : inner(others)} }`;
      return objectTypeOf(schema, (key) => key, prefix);
    }
    case "integer":
      return "number";
    default:
      return ["string", "number", "boolean", "null"].includes(schema.type ?? "") ? String(schema.type) : "unknown";
  }
}

export function objectTypeOf(
  { properties = {}, required = [] }: Schema,
  nameOf: (key: string) => string,
  prefix: string,
): string {
  const members = Object.entries(properties).map(
    ([key, schema]) => `${propertyKey(nameOf(key))}${required.includes(key) ? "" : "?"}: ${typeOf(schema, prefix)}`,
  );
  return members.length > 0 ? `{ ${members.join("; ")} }` : "{}";
}
