import { orderSpans } from "./order-spans.js";
import { servedErrors } from "./served-errors.js";
import type { FormatStep } from "./step.js";

/** What format 2 adds to format 1, in the order in which it is applied. */
export const FORMAT_2_STEPS: FormatStep[] = [orderSpans, servedErrors];
