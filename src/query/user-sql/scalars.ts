// Makes PostGraphile's scalars take and give what those of the generated API do.

import { type GraphQLScalarTypeConfig, valueFromASTUntyped } from "graphql";
import type { Layout } from "../../database/types.js";
import { encodeBytes, encodeDate, encodeDecimal } from "../sql/operands.js";

type Behaviour = Partial<GraphQLScalarTypeConfig<unknown, unknown>>;

function takes(parse: (value: unknown) => unknown): Behaviour {
  // PostGraphile skips `serialize` where a scalar's extensions say that it changes nothing.
  return { parseValue: parse, parseLiteral: (node) => parse(valueFromASTUntyped(node)), extensions: {} };
}

/** PostgreSQL ignores an offset for a `timestamp` and needs one for a `timestamptz`. UTC with a Z suits both. */
function inUtc(value: unknown): string {
  return encodeDate(value).replace(/( BC)?$/, "Z$1");
}

/** PostGraphile gives six digits after the second, and for a `timestamptz` the offset of the session, which is UTC. */
function isoDate(value: unknown): string {
  return String(value)
    .replace(/(000)?(\+00:00)?$/, "Z")
    .replace(/^\d{5,}/, (year) => `+${year.padStart(6, "0")}`);
}

/** By the scalar's name. */
export function scalarBehaviours({ standardScalars }: Layout): Record<string, Behaviour> {
  return {
    BigInt: takes(encodeDecimal),
    BigFloat: takes(encodeDecimal),
    CalendarDate: takes(encodeDate),
    Datetime: { ...takes(inUtc), ...(standardScalars && { serialize: isoDate }) },
    Bytes: {
      ...takes((value) => Buffer.from(encodeBytes(value), "hex")),
      serialize: (value) => `0x${(value as Buffer).toString("hex")}`,
    },
  };
}
