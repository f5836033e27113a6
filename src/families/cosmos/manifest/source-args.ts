// The second argument of `createDynamicDatasource`. A source without arguments hears all that its template's filters
// select, so an argument that was meant and is missing must not pass for that.

import { inspect } from "node:util";
import { isTable } from "../../../project/reading/data.js";
import type { CosmosTemplate, SourceArgs } from "./types.js";

const SCALARS = ["string", "number", "bigint", "boolean"];

/** Filters are compared and stored as text, in which the order of their keys must not count. */
export function sortedByKey(texts: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(texts).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function readSourceArgs({ name, handlers }: CosmosTemplate, args: unknown = {}): SourceArgs {
  function refuse(problem: string, fix = "Pass { values: {…} }, { attributes: {…} } or both."): never {
    throw new Error(`A "${name}" source ${problem} ${fix}`);
  }
  if (!isTable(args)) refuse(`needs its arguments in an object, not ${inspect(args)}.`);
  const stray = Object.keys(args).find((key) => key !== "values" && key !== "attributes");
  if (stray !== undefined) refuse(`was given ${inspect(stray)}.`);

  const read: SourceArgs = {};
  for (const part of ["values", "attributes"] as const) {
    const given = args[part];
    if (given === undefined) continue;
    if (!isTable(given)) refuse(`needs its ${part} in an object, not ${inspect(given)}.`);
    const entries = Object.entries(given).map(([key, value]) =>
      SCALARS.includes(typeof value)
        ? [key, String(value)]
        : refuse(`was given ${inspect(value, { depth: 0 })} for ${part}.${key}.`, "Pass text or a number."),
    );
    read[part] = sortedByKey(Object.fromEntries(entries));
  }
  const unfit =
    read.values &&
    handlers.find((handler) => (handler.kind === "message" || handler.kind === "event") && !handler.message);
  if (unfit) {
    const filter = unfit.kind === "event" ? "a messageFilter" : "a filter";
    refuse(`was given values, but its handler ${unfit.name} names no type of message.`, `Give it ${filter} with one.`);
  }
  return read;
}
