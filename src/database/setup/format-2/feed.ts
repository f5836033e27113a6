import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** The change feed, which subscriptions read. */
export const feed: FormatStep = {
  tables: ["_feed", "_feed_rows"],
  ddl: (layout) => `
    create table ${inSchema(layout, "_feed")} (
      -- Of a commit or undo.
      number bigint primary key,
      row_count integer not null,
      -- The entities that it changed without a record of the rows.
      unrecorded text[] not null,
      made_at timestamptz not null default clock_timestamp()
    );
    -- Each changed row as it was before and after the commit. A side on which the row did not exist is absent.
    create table ${inSchema(layout, "_feed_rows")} (
      number bigint,
      entity text,
      place integer,
      is_new boolean,
      id text not null,
      -- The whole row, as the text of its table's type.
      version text not null,
      primary key (number, entity, place, is_new)
    );
    -- How many more rows the chain's commits may record before it next reaches its head.
    alter table ${inSchema(layout, "_chains")} add feed_allowance integer not null default 0;
    alter table ${inSchema(layout, "_commits")} drop live`,
};
