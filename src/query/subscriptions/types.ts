import type { ExecutionResult } from "graphql";
import type { Layout } from "../../database/types.js";

/** What became of a row, as seen through a subscription's filter. */
export type MutationType = "INSERT" | "UPDATE" | "DELETE";

/** A row whose place in a list a commit may have changed. */
export interface Change {
  number: number;
  digest: string;
  /** Its order among the commit's changes, which a cursor names. */
  index: number;
  /** In `_feed_rows`. Null for a row that stayed as it was, while a row changed that the filter reaches from it. */
  place: number | null;
  id: string;
  existed: boolean;
  exists: boolean;
}

export interface RowEvent {
  change: Change;
  type: MutationType;
}

/** The SQL for all filters of one shape. Its parameters are described where it is made. */
export interface FilterPlan {
  matching: string;
  /** For a filter through relations. */
  related?: { entities: string[]; affected: string };
}

/** The SQL for `_entity`. The last parameter, which `values` lacks, names the rows. */
export interface EntityPlan {
  text: string;
  values: unknown[];
}

export interface EventResult {
  result: ExecutionResult;
  /** The result may hold a float that JSON has no number for, which graphql-js must report. */
  needsChecking: boolean;
}

export interface SubscriptionPlan {
  layout: Layout;
  entity: string;
  ids?: Set<string>;
  mutations?: MutationType[];
  after?: string;
  /** True without a cursor or a filter, as in a SubQuery front end, which would not subscribe again after an error. */
  survivesGaps: boolean;
  filter?: FilterPlan;
  /** This filter's values, as the JSON of a list. */
  operands: string;
  entityPlan?: EntityPlan;
  /** `columns` are what `entityPlan` gave for the event's row. */
  respond(event: RowEvent, columns: (string | null)[]): EventResult;
}
