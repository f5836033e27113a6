import { byteOrder } from "./byte-order.js";
import { chainPositions } from "./chain-positions.js";
import { effects } from "./effects.js";
import { feed } from "./feed.js";
import { initialGrants } from "./initial-grants.js";
import { orderSpans } from "./order-spans.js";
import { rowCounts } from "./row-counts.js";
import { servedErrors } from "./served-errors.js";
import type { FormatStep } from "./step.js";
import { uniqueValues } from "./unique-values.js";
import { wholeValues } from "./whole-values.js";

/** What format 2 adds to format 1, in the order in which it is applied. */
export const FORMAT_2_STEPS: FormatStep[] = [
  // First, since these two read every table, and the others lock tables that readers need.
  rowCounts,
  wholeValues,
  byteOrder,
  uniqueValues,
  initialGrants,
  orderSpans,
  chainPositions,
  servedErrors,
  feed,
  effects,
];
