import { rowCountsDdl, startCountingDdl } from "../../row-counts.js";
import type { FormatStep } from "./step.js";

/** The counts that answer `totalCount`. */
export const rowCounts: FormatStep = {
  tables: ["_row_counts"],
  ddl: rowCountsDdl,
  async convert(sql, layout) {
    for (const entity of layout.model.entities) await sql.exec(startCountingDdl(layout, entity).join(";\n"));
  },
};
