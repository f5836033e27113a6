import { recordCutValues } from "../../cut-values.js";
import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** Format 1 cut long indexed values. This lists the fields that hold such values, and the digest of each cut id. */
export const wholeValues: FormatStep = {
  tables: ["_cut_values"],
  ddl: (layout) =>
    `create table ${inSchema(layout, "_cut_values")} (field text, digest text, primary key (field, digest))`,
  convert: recordCutValues,
};
