import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** Format 1 stored a failure's raw text, which can hold a key, in the status that the API serves. */
export const servedErrors: FormatStep = {
  convert: (sql, layout) => sql.exec(`update ${inSchema(layout, "_leases")} set status = null`),
};
