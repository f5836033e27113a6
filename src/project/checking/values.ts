// The kinds of value in a manifest. Each accepts the ways in which people write it, and says how an editor checks it.

import { z } from "zod";
import { isTable } from "../reading/data.js";
import { folded, typoFor } from "../spelling.js";

/** A `${VARIABLE}` or a `<placeholder>` may stand for any value. */
const STAND_IN = { type: "string", pattern: "\\$\\{.+\\}|<\\w+>" };

/** A single value. `read` gets it as trimmed text, and gives undefined if it is not what is `expected`. */
export function scalar<Value>(
  expected: string,
  forms: object[],
  read: (text: string) => Value | undefined,
): z.ZodType<Value> {
  return z
    .unknown()
    .transform((input, context) => {
      const isSingle = typeof input !== "object" && input !== undefined;
      const value = isSingle ? read(String(input).trim()) : undefined;
      if (value !== undefined) return value;
      context.addIssue({ code: "custom", message: `Expected ${expected}`, params: { showValue: true } });
      return z.NEVER;
    })
    .meta({ anyOf: [...forms, STAND_IN] });
}

/** Decimal, hex, or in groups of three digits with underscores. */
function readWholeNumber(text: string): number | undefined {
  // "1,000" and "1.000" could be fractions, but "1,000,000" cannot.
  const digits = /^\d{1,3}(([,. ])\d{3})(\2\d{3})+$|^\d+(_\d+)+$/.test(text) ? text.replace(/\D/g, "") : text;
  const value = /^(\d+|0x[\da-f]+)$/i.test(digits) ? Number(digits) : Number.NaN;
  return Number.isSafeInteger(value) ? value : undefined;
}

export function wholeNumber(minimum: number): z.ZodType<number> {
  const forms = [
    { type: "integer", minimum },
    { type: "string", pattern: "^(0x[0-9a-fA-F]+|[0-9_]+)$" },
  ];
  return scalar(`a whole number of ${minimum} or more`, forms, (text) => {
    const value = readWholeNumber(text);
    return value !== undefined && value >= minimum ? value : undefined;
  });
}

export function positiveNumber(below = Number.POSITIVE_INFINITY): z.ZodType<number> {
  const isBounded = Number.isFinite(below);
  const form = { type: "number", exclusiveMinimum: 0, ...(isBounded && { exclusiveMaximum: below }) };
  return scalar(`a number above 0${isBounded ? ` and below ${below}` : ""}`, [form], (text) =>
    Number(text) > 0 && Number(text) < below ? Number(text) : undefined,
  );
}

export function oneOf<const Value extends string>(...values: Value[]): z.ZodType<Value> {
  return scalar(values.length > 1 ? `one of ${values.join(", ")}` : values[0], [{ enum: values }], (text) =>
    values.find((value) => folded(value) === folded(text)),
  );
}

export const text = scalar("text", [{ type: ["string", "number"] }], (value) => value || undefined);

export const flag = scalar("true or false", [{ type: "boolean" }], (value) => {
  if (/^(true|yes|on|1)$/i.test(value)) return true;
  return /^(false|no|off|0)$/i.test(value) ? false : undefined;
});

/** The one spelling of a chain id: a number in decimal, a hash in lower case, and a name as it is. */
export function normalChainId(written: string): string {
  if (/^(\d{1,20}|0x[\da-f]{1,16})$/i.test(written)) return String(BigInt(written));
  return /^0x[\da-f]+$/i.test(written) ? written.toLowerCase() : written;
}

export const blockRange = scalar(
  'a height, or a range from low to high such as "100-200"',
  [{ type: "integer" }, { type: "string", pattern: "^[0-9_]+( *- *[0-9_]+)?$" }],
  (value): [number, number] | undefined => {
    const ends = value.split(/[-–]/).map((end) => readWholeNumber(end.trim()) ?? Number.NaN);
    const [from, to = from] = ends;
    return ends.length <= 2 && from <= to ? [from, to] : undefined;
  },
);

/** A key that is known, but cannot be used. */
export function refused(message: string): z.ZodOptional<z.ZodNever> {
  return z.never({ error: message }).optional();
}

/** One value stands for a list of one. */
export function oneOrMore<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.union([z.array(item), item.transform((one) => [one])]);
}

/** Keys whose null means something. */
const NULLABLE_KEYS = ["to", "function"];
/** Left empty, these would select every contract or transaction. */
const NEVER_EMPTY_KEYS = ["address", "from", ...NULLABLE_KEYS];

/**
 * A mapping whose keys may be in any letter case. An empty value counts as absent. Other keys are ignored, as in
 * SubQuery, unless the section is closed or the key is a typo for one that is missing.
 */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
  { closed = false } = {},
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const names = new Map(Object.keys(shape).map((name) => [folded(name), name]));
  return z.preprocess(
    (input, context) => {
      if (!isTable(input)) return input;
      const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
      const known: Record<string, unknown> = {};
      const unknown: string[] = [];
      for (const [key, value] of Object.entries(input)) {
        const name = names.get(folded(key));
        if (name === undefined) unknown.push(key);
        else if (name in known) refuse(key, `"${name}" is given twice, in two spellings. Keep one.`);
        else if (!isAbsent(name, value)) known[name] = value;
      }
      const missing = [...names.values()].filter((name) => !(name in known));
      for (const key of unknown) {
        const meant = typoFor(key, missing);
        if (meant) refuse(key, `There is no such setting. Did you mean "${meant}"?`);
        else if (closed) refuse(key, `There is no such setting. Use one of: ${[...names.values()].join(", ")}.`);
      }
      return known;
    },
    closed ? z.strictObject(shape) : z.object(shape),
  );
}

function isAbsent(name: string, value: unknown): boolean {
  if (value === null) return !NULLABLE_KEYS.includes(name);
  return value === undefined || (value === "" && !NEVER_EMPTY_KEYS.includes(name));
}
