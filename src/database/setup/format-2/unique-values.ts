import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** Format 1 let rows share a unique value. This lists the unique indexes that have been found free of clashes. */
export const uniqueValues: FormatStep = {
  ddl: (layout) => `alter table ${inSchema(layout, "_schema")} add checked_indexes text[] not null default '{}'`,
};
