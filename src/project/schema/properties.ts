import type { FieldDefinitionNode, NamedTypeNode, StringValueNode, TypeNode } from "graphql";
import type { Property, ScalarType, ScalarValueType, ValueType } from "../model.js";
import { typoFor } from "../spelling.js";
import { refuse, type SchemaDefinitions } from "./syntax.js";

/** What is known of every type before any field is read. */
export interface KnownTypes {
  definitions: SchemaDefinitions;
  /** Scalars, enums and JSON types. */
  valueTypes: Map<string, ValueType>;
  /** Each entity's type of id. */
  idTypes: Map<string, ScalarValueType>;
  indexedJsonTypes: Set<string>;
}

export const SCALARS: ScalarType[] = ["String", "Int", "BigInt", "Float", "Boolean", "Date", "Bytes"];

/** From subgraphs. A schema's own type of such a name outranks it. */
export const SUBGRAPH_SCALARS: Record<string, ScalarType> = {
  BigDecimal: "BigDecimal",
  Int8: "BigInt",
  Timestamp: "Date",
};

interface Shape extends Pick<Property, "nullable" | "list" | "nullableItems"> {
  named: NamedTypeNode;
}

export function shapeOf({ type, name }: FieldDefinitionNode): Shape {
  const required = (node: TypeNode): TypeNode => (node.kind === "NonNullType" ? node.type : node);
  const outer = required(type);
  const items = outer.kind === "ListType" ? outer.type : undefined;
  const named = items ? required(items) : outer;
  if (named.kind !== "NamedType") {
    refuse(type, `"${name.value}" is a list of lists. Use a list of a @jsonField type that holds the inner list.`);
  }
  return {
    named,
    nullable: type.kind !== "NonNullType",
    list: items !== undefined,
    nullableItems: items !== undefined && items.kind !== "NonNullType",
  };
}

export function described({ description }: { description?: StringValueNode }): { description?: string } {
  return description ? { description: description.value } : {};
}

/** A field that holds a value, not a relation. */
export function readProperty(node: FieldDefinitionNode, scope: KnownTypes): Property {
  const { named, ...shape } = shapeOf(node);
  const type = scope.valueTypes.get(named.name.value) ?? refuse(named, whyNoValueType(named.name.value, scope));
  return { name: node.name.value, type, ...shape, ...described(node) };
}

function whyNoValueType(name: string, { definitions, valueTypes, idTypes }: KnownTypes): string {
  if (idTypes.has(name)) return `A @jsonField type cannot hold the entity ${name}. Store its id as a String.`;
  if (definitions.objects.some((node) => node.name.value === name)) {
    return `The type ${name} is neither an entity nor JSON. Mark it with @entity or @jsonField.`;
  }
  const meant = typoFor(name, [...valueTypes.keys(), ...idTypes.keys()]);
  const others = `Use ID, ${SCALARS.join(", ")}, BigDecimal, an enum, an @entity or a @jsonField type.`;
  return `"${name}" is not a type that a field can have. ${meant ? `Did you mean "${meant}"?` : others}`;
}
