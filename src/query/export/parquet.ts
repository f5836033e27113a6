// Parquet, with a row group for each batch.

import { fileWriter, ParquetWriter } from "hyparquet-writer";
import { VERSION } from "../../common/version.js";
import { scalarOf } from "../../project/api/aggregates.js";
import type { Field, ScalarType } from "../../project/model.js";
import { sql } from "../sql/fragment.js";
import { KINDS } from "../sql/value-kinds.js";
import { CSV } from "./csv.js";
import type { Format } from "./types.js";

type SchemaElement = ConstructorParameters<typeof ParquetWriter>[0]["schema"][number];

interface ColumnType {
  element: Omit<SchemaElement, "name">;
  parse(text: string): unknown;
}

/** Also for a BigInt: 256 bits need 78 digits, and readers hold 38 or 76 in a decimal, or turn it into a float. */
const TEXT: ColumnType = {
  element: { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } },
  parse: String,
};

const TYPES: Partial<Record<ScalarType, ColumnType>> = {
  Int: { element: { type: "INT32" }, parse: Number },
  Float: { element: { type: "DOUBLE" }, parse: Number },
  Boolean: { element: { type: "BOOLEAN" }, parse: (text) => text === "true" },
  Date: {
    element: {
      type: "INT64",
      converted_type: "TIMESTAMP_MICROS",
      logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" },
    },
    parse: BigInt,
  },
};

function typeOf(field: Field): ColumnType {
  return TYPES[scalarOf(field) ?? "String"] ?? TEXT;
}

export const PARQUET: Format = {
  select: (value) =>
    value.kind === KINDS.Date ? sql`(extract(epoch from ${value.sql}) * 1000000)::bigint::text` : CSV.select(value),

  async create(path, columns) {
    const elements = columns.map(({ name, field }): SchemaElement => {
      return { name, ...typeOf(field).element, repetition_type: field.nullable ? "OPTIONAL" : "REQUIRED" };
    });
    const schema = [{ name: "root", num_children: columns.length }, ...elements];
    const file = new ParquetWriter({ writer: fileWriter(path), schema, createdBy: `chainloom version ${VERSION}` });
    return {
      async write(rows) {
        const columnData = columns.map(({ name, field }, i) => {
          const { parse } = typeOf(field);
          return { name, data: rows.map(({ [i]: text }) => (text === null ? null : parse(text))) };
        });
        await file.write({ columnData, rowGroupSize: rows.length });
      },
      finish: async () => file.finish(),
    };
  },
};
