import type { TextRow } from "../../database/reader-types.js";
import type { Column } from "../../project/api/catalog.js";
import type { SqlFragment } from "../sql/fragment.js";
import type { Value } from "../sql/value-kinds.js";

export interface TableFile {
  /** The texts are those of `Format.select`, in the order of the columns. */
  write(rows: TextRow[]): Promise<void>;
  finish(): Promise<void>;
}

export interface Format {
  /** The SQL for the text from which a value is written. It is null for a null. */
  select(value: Value): SqlFragment;
  create(path: string, columns: Column[]): Promise<TableFile>;
}
