// `schema.graphql` as plain data. It is stored as JSON in the database, where the query service reads it.

export type ScalarType = "String" | "Int" | "BigInt" | "BigDecimal" | "Float" | "Boolean" | "Date" | "Bytes";

export interface ScalarValueType {
  kind: "scalar";
  name: ScalarType;
  /** Set on a `Bytes` id and on references to it, which are stored as text: lower-case hex after `0x`. */
  hex?: true;
}

/** `ID` is read as `String`, or as the type that `@dbType` names. `Int8` is `BigInt`, and `Timestamp` is `Date`. */
export type ValueType = ScalarValueType | { kind: "enum"; name: string } | { kind: "json"; name: string };

export interface Property {
  /** As handlers see it: the relation `owner` is the property `ownerId`. */
  name: string;
  type: ValueType;
  nullable: boolean;
  list: boolean;
  nullableItems: boolean;
  description?: string;
}

export interface Field extends Property {
  column: string;
  /** Set on a forward relation: its name in the schema, and the entity that it points at. */
  relation?: { name: string; target: string };
}

/** The reverse side of a relation, declared with `@derivedFrom`. It has no column. */
export interface DerivedField {
  name: string;
  /** The entity that holds the relation, and the name of its `Field`, such as `ownerId`. */
  source: string;
  sourceField: string;
  list: boolean;
  description?: string;
}

/** Declared, or implied by a relation, a one-to-one `@derivedFrom` (unique) or a JSON column (gin). Never `id` alone. */
export interface Index {
  fields: string[];
  unique: boolean;
  method: "btree" | "gin";
}

export interface Entity {
  name: string;
  table: string;
  /** In schema order, except that `id` is always first. */
  fields: Field[];
  derived: DerivedField[];
  indexes: Index[];
  fullText?: { fields: string[]; language: string };
  description?: string;
}

export interface EnumType {
  name: string;
  /** The name of its PostgreSQL type, inside the project's schema. */
  sqlName: string;
  values: string[];
  description?: string;
}

export interface JsonType {
  name: string;
  properties: Property[];
  description?: string;
}

export interface Model {
  entities: Entity[];
  enums: EnumType[];
  jsonTypes: JsonType[];
}

export function isHexId({ type }: Property): boolean {
  return type.kind === "scalar" && type.hex === true;
}
