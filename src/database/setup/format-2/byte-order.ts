import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** Text columns have the collation "C". Those of format 1 keep the database's, and so their order, until a wipe. */
export const byteOrder: FormatStep = {
  ddl: (layout) => `alter table ${inSchema(layout, "_schema")} add byte_order boolean not null default true`,
  convert: (sql, layout) => sql.exec(`update ${inSchema(layout, "_schema")} set byte_order = false`),
};
