import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** The grants that views and functions had when they were made, which tells them from those made by hand. */
export const initialGrants: FormatStep = {
  ddl: (layout) => `alter table ${inSchema(layout, "_schema")} add initial_grants text[]`,
};
