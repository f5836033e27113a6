// The filters of transaction and trace handlers.

import { toQuantity } from "../../../common/quantity.js";
import { check } from "../../../project/checking/check.js";
import { refuseAt } from "../../../project/reading/data.js";
import { isAmong, oneOrSorted, SELECTOR_END } from "./matching.js";
import { filterShapes, THE_SOURCE } from "./shape.js";
import { hashSignature, readSignature } from "./signatures.js";
import { type FilterContext, readAt } from "./topics.js";
import type { EvmSource, Party, TraceHandler, TransactionHandler } from "./types.js";

export function readTransactionFilter(context: FilterContext): TransactionHandler["filter"] {
  const shape = filterShapes["ethereum/TransactionHandler"];
  const { type, function: called, success, ...parties } = check(shape, context.manifest, context.path);
  return {
    ...parties,
    ...(type !== undefined && { type: toQuantity(type) }),
    ...(called !== undefined && { inputPrefix: inputPrefixOf(called, context) }),
    ...(typeof success === "boolean" && { success }),
  };
}

export function readTraceFilter(
  context: FilterContext,
  hasFilter: boolean,
  address: EvmSource["address"],
): TraceHandler["filter"] {
  const { manifest, path } = context;
  const written = hasFilter ? check(filterShapes["ethereum/TraceHandler"], manifest, path) : {};
  const { function: called, withValue, success = true } = written;
  const [from, to, type] = (["from", "to", "type"] as const).map((key) => {
    const values = written[key] && oneOrSorted(written[key]);
    if (values?.length === 0) refuseAt(manifest, [...path, key], "The list is empty. Add a value, or remove it.");
    if (Array.isArray(values) && values.includes(THE_SOURCE))
      refuseAt(manifest, [...path, key], `"${THE_SOURCE}" cannot be in a list. Give it a handler entry of its own.`);
    return values;
  });
  if (from === THE_SOURCE && to === THE_SOURCE) {
    const fix = "For frames in both directions, list one handler with each.";
    refuseAt(manifest, path, `Only one of "from" and "to" can be "${THE_SOURCE}". ${fix}`);
  }
  const sourceIs = partyOfSource({ from, to, type }, address);
  if ((from === THE_SOURCE || to === THE_SOURCE) && address === undefined && path[0] !== "templates")
    refuseAt(manifest, [...path, String(sourceIs)], "The source has no address. Add one under options.address.");
  return {
    ...(from && from !== THE_SOURCE && { from }),
    ...(to && to !== THE_SOURCE && { to }),
    ...(sourceIs && { sourceIs }),
    ...(type && { type }),
    ...(called !== undefined && { inputPrefix: inputPrefixOf(called, context) }),
    ...(withValue !== undefined && { withValue }),
    ...(success !== "any" && { success }),
  };
}

/** The source's address is the recipient, unless the filter shows that something else is meant. */
function partyOfSource({ from, to, type }: TraceHandler["filter"], address: EvmSource["address"]): Party | undefined {
  if (from === THE_SOURCE) return "from";
  if (to) return to === THE_SOURCE ? "to" : undefined;
  if (type === "create") return from ? undefined : "from";
  return from && address && [from].flat().every((caller) => isAmong(caller, address)) ? undefined : "to";
}

function inputPrefixOf(called: string | null, { manifest, path, abi }: FilterContext): string | null {
  if (called === null || called.toLowerCase() === "0x") return null;
  if (/^0x[\da-f]+$/i.test(called)) return called.toLowerCase();
  const { text } = readAt(manifest, [...path, "function"], () => readSignature(called, "function", abi));
  return hashSignature(text).slice(0, SELECTOR_END);
}
