// The types that belong to no one entity: scalars, enums, their filters, and metadata.

import { GraphQLError, GraphQLScalarType, Kind } from "graphql";
import type { Layout } from "../../database/types.js";
import { scalarOf } from "../../project/api/aggregates.js";
import { enumsInUse } from "../../project/api-names.js";
import type { Field, ScalarType } from "../../project/model.js";
import { STORED_METADATA } from "../sql/metadata.js";
import {
  ENUM_LIST_OPERATORS,
  HAVING_OPERATORS,
  JSON_OPERATORS,
  type Operators,
  SCALAR_OPERATORS,
  STRING_OPERATORS,
} from "../sql/operators.js";
import type { Definitions, InputFields } from "./definitions.js";

const SCALAR_NAMES: Record<ScalarType, string> = {
  String: "String",
  Int: "Int",
  BigInt: "BigFloat",
  BigDecimal: "BigFloat",
  Float: "Float",
  Boolean: "Boolean",
  Date: "Datetime",
  Bytes: "String",
};

/** Without a `!`. */
export function valueType({ type, list }: Field): string {
  if (type.kind === "enum") return list ? `[${type.name}]` : type.name;
  return type.kind === "json" || list ? "JSON" : SCALAR_NAMES[type.name];
}

export function outputType({ standardScalars }: Layout, field: Field): string {
  return (standardScalars && scalarOf(field) === "Bytes" ? "Bytes" : valueType(field)) + (field.nullable ? "" : "!");
}

export function filterType(field: Field): string {
  const { type, list } = field;
  if (type.kind === "enum" && list) return `${type.name}ListFilter`;
  return scalarOf(field) === "Bytes" ? "BytesFilter" : `${valueType(field)}Filter`;
}

export function havingType(scalar: string): string {
  return `Having${scalar === "BigFloat" ? "Bigfloat" : scalar}Filter`;
}

/** Sent as a string. What the string holds is checked when it is bound, so that only its own field fails. */
function textScalar(name: string, description: string, takesNumbers = false): GraphQLScalarType {
  const refuse = (): never => {
    throw new GraphQLError(`${name} must be given as a string, in quotes.`);
  };
  return new GraphQLScalarType({
    name,
    description,
    parseValue: (value) =>
      typeof value === "string" || (takesNumbers && typeof value === "number") ? value : refuse(),
    parseLiteral: (node) => (node.kind === Kind.STRING ? node.value : refuse()),
  });
}

function defineScalars(define: Definitions, { standardScalars }: Layout): void {
  define.scalar(textScalar("BigFloat", "A number of any size and precision, as a decimal string.", true));
  define.scalar(textScalar("BigInt", "An integer of any size, as a decimal string.", true));
  const zone = standardScalars ? "as in 2024-01-31T12:00:00.000Z" : "written without a zone";
  define.scalar(textScalar("Datetime", `A time in UTC, ${zone}. Input may end in Z or an offset.`));
  if (standardScalars) define.scalar(textScalar("Bytes", "Whole bytes in hex, after 0x."));
  define.scalar(textScalar("Date", "Unix time in milliseconds, as a string."));
  define.scalar(textScalar("Cursor", "A position in a list, under the ordering that made it."));
  define.scalar(new GraphQLScalarType({ name: "JSON", description: "Any JSON value." }));
}

function operatorFields(operators: Operators, type: string): InputFields {
  const types: Record<string, string> = { same: type, sameList: `[${type}!]`, item: type.slice(1, -1) };
  return Object.fromEntries(Object.entries(operators).map(([name, { operand }]) => [name, types[operand] ?? operand]));
}

function defineFilters(define: Definitions, { standardScalars }: Layout): void {
  for (const scalar of ["Int", "Float", "Boolean", "BigInt", "BigFloat", "Datetime"]) {
    define.input(`${scalar}Filter`, operatorFields(SCALAR_OPERATORS, scalar));
  }
  define.input("StringFilter", operatorFields(STRING_OPERATORS, "String"));
  define.input("JSONFilter", operatorFields(JSON_OPERATORS, "JSON"));
  const bytes = standardScalars ? "Bytes" : "String";
  define.input("BytesFilter", operatorFields(SCALAR_OPERATORS, bytes), "Operands are hex, after 0x or \\x.");
  for (const scalar of ["Int", "Float", "BigFloat", "Datetime"]) {
    define.input(havingType(scalar), operatorFields(HAVING_OPERATORS, scalar));
  }
}

function defineMetadata(define: Definitions): void {
  define.object("TableEstimate", { table: "String", estimate: "Int" });
  define.object("_Metadata", {
    ...STORED_METADATA,
    queryNodeVersion: "String",
    rowCountEstimate: "[TableEstimate]",
    dynamicDatasources: "[JSON]",
    indexerHealthy: { type: "Boolean", description: "False if the chain has failed, stands still or has no indexer." },
    synced: { type: "Boolean", description: "True once every chain has caught up. Until then, totals are partial." },
    waitingFor: { type: "String", description: "What the indexer is waiting for, if it is not advancing." },
    lastError: { type: "String", description: "The error that the indexer last reported." },
  });
  define.object("_Metadatas", { totalCount: "Int!", nodes: "[_Metadata]!" });
  define.object("_MetadatasEdge", { cursor: "Cursor", node: "_Metadata" });
}

export function defineSharedTypes(define: Definitions, layout: Layout): void {
  defineScalars(define, layout);
  defineFilters(define, layout);
  defineMetadata(define);
  define.nodeInterface({ nodeId: "ID!" }, "Anything that `node` can fetch by its `nodeId`.");
  define.enum("NullOrder", ["NULLS_FIRST", "NULLS_LAST"]);
  define.object("PageInfo", {
    hasNextPage: "Boolean!",
    hasPreviousPage: "Boolean!",
    startCursor: "Cursor",
    endCursor: "Cursor",
    truncated: { type: "Boolean", description: "True if the server's limit on the size of a page left rows out." },
  });
  for (const { name, values, description } of enumsInUse(layout.model)) {
    define.enum(name, values, description);
    define.input(`${name}Filter`, operatorFields(SCALAR_OPERATORS, name));
    define.input(`${name}ListFilter`, operatorFields(ENUM_LIST_OPERATORS, `[${name}]`));
  }
}
