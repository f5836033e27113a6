import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** The answers of handlers' effects. No undo or wipe touches them. */
export const effects: FormatStep = {
  tables: ["_effects"],
  ddl: (layout) => `
    create table ${inSchema(layout, "_effects")} (
      -- A digest of the name and the input.
      key text collate "C" primary key,
      name text not null,
      -- For people to read: JSON, with secrets masked.
      input text not null,
      answer text not null,
      stored_at timestamptz not null default now()
    )`,
};
