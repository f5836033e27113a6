// Names and types in SQL. What takes a `Layout` comes quoted, and with the schema's name where it needs one.

import { createHash } from "node:crypto";
import { blake2b } from "@noble/hashes/blake2";
import type { Entity, Field, ScalarType } from "../project/model.js";
import type { Layout } from "./types.js";

const MAX_NAME_LENGTH = 63;

export function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** PostgreSQL cuts long names silently, which could make two of them one. */
export function fitName(name: string): string {
  if (name.length <= MAX_NAME_LENGTH) return name;
  return `${name.slice(0, MAX_NAME_LENGTH - 9)}_${createHash("sha256").update(name).digest("hex").slice(0, 8)}`;
}

export function inSchema({ schema }: Pick<Layout, "schema">, name: string): string {
  return `${quote(schema)}.${quote(name)}`;
}

/** Current rows, one for each id: the fields, then `versionColumns().current`. */
export function currentTable(layout: Layout, entity: Entity): string {
  return inSchema(layout, entity.table);
}

/** Replaced and removed versions: the fields, then `versionColumns().past`. It exists with history off too, for undo. */
export function historyTable(layout: Layout, entity: Entity): string {
  return inSchema(layout, fitName(`_history_${entity.table}`));
}

/** The table that holds those rows of the current or the history table that have a value too long for its indexes. */
export function overflowName({ table }: Entity, of: "current" | "past"): string {
  return fitName(`_${table}:long_${of}`);
}

export function metadataTable(layout: Pick<Layout, "schema">, chainId: string): string {
  // A genesis hash is too long for a name, and this is how SubQuery shortens it.
  const hash = /^0x([\da-f]{64})$/.exec(chainId)?.[1];
  const id = hash ? `0x${Buffer.from(blake2b(Buffer.from(hash, "hex"), { dkLen: 8 })).toString("hex")}` : chainId;
  return inSchema(layout, fitName(`_metadata_${id}`));
}

/**
 * The `bigint` columns that place a version. `_block` and `_end_block` are the stamps of the blocks that wrote and
 * replaced it; on a single chain a stamp is the height. `_since` and `_until` are Unix ms.
 * A version is the one as of point P when `from <= P`, and in the history table also `P < to`.
 */
export function versionColumns({ history }: Pick<Layout, "history">): {
  current: string[];
  past: string[];
  from: string;
  to: string;
} {
  return history === "time"
    ? {
        current: ["_block", "_since"],
        past: ["_block", "_since", "_end_block", "_until"],
        from: "_since",
        to: "_until",
      }
    : { current: ["_block"], past: ["_block", "_end_block"], from: "_block", to: "_end_block" };
}

/** A stamp is a chain's ordinal times this, plus a height. */
export const STAMPS_PER_CHAIN = 2 ** 40;

const SCALAR_SQL_TYPES: Record<ScalarType, string> = {
  String: "text",
  Int: "integer",
  BigInt: "numeric",
  BigDecimal: "numeric",
  Float: "double precision",
  Boolean: "boolean",
  Date: "timestamp",
  Bytes: "bytea",
};

export function sqlType(layout: Layout, { type, list }: Field): string {
  if (type.kind === "enum") {
    const sqlName = layout.model.enums.find(({ name }) => name === type.name)?.sqlName ?? type.name;
    return inSchema(layout, sqlName) + (list ? "[]" : "");
  }
  return type.kind === "json" || list ? "jsonb" : SCALAR_SQL_TYPES[type.name];
}
