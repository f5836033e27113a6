// The names that SubQuery gives to tables, columns and enum types.

import { blake2b } from "@noble/hashes/blake2";
import inflection from "inflection";

export const MAX_SQL_NAME_LENGTH = 63;

/** Every table has these, so none can have a column of its own by the same name. */
export const SYSTEM_COLUMNS = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/** Chainloom's own columns in an entity's tables, and in the statements that read and write them. */
export const OWN_COLUMN = /^_(block|end_block|since|until|tsv|row|key|stamp|time)$/;

/** Chainloom's own tables, whose names no entity may take. */
export const OWN_TABLE =
  /^_((schema|tasks|log|chains|leases|commits|changes|sources|rollbacks|effects)$|history_|metadata)/;

/** Each capital starts a word: `volumeUSD` is `volume_u_s_d`. One leading underscore is dropped. */
export function columnName(property: string): string {
  return property.replace(/[A-Z]/g, "_$&").replace(/^_/, "").toLowerCase();
}

export function tableName(entity: string): string {
  return columnName(inflection.pluralize(entity));
}

export function enumSqlName(name: string): string {
  return Buffer.from(blake2b(name, { dkLen: 32 })).toString("hex", 0, 5);
}
