// What a Substrate chain's manifest may hold, besides what every manifest may.

import { z } from "zod";
import type { FamilyShape } from "../../../chain/manifest.js";
import { blockFilterKeys } from "../../../project/checking/shape.js";
import { flag, refused, scalar, section, text, wholeNumber } from "../../../project/checking/values.js";

export function readHash(value: unknown): string | undefined {
  const digits = typeof value === "string" ? /^(?:0x)?([\da-f]{64})$/i.exec(value)?.[1] : undefined;
  return digits && `0x${digits.toLowerCase()}`;
}

const chainId = scalar(
  "the chain's genesis hash: 0x and 64 hex digits",
  // An editor reads a hash without quotes as a number.
  [{ type: "string", pattern: "^0[xX][0-9a-fA-F]{64}$" }, { type: "number" }],
  readHash,
);

const specVersion = z
  .array(z.union([z.null(), wholeNumber(0)]))
  .refine((ends) => ends.length === 2 && (ends[0] ?? 0) <= (ends[1] ?? Number.POSITIVE_INFINITY), {
    error: "Expected [from, to], from low to high, with null for an open end.",
  })
  .optional()
  .describe("The runtime versions, as [from, to]. Both count, and null leaves an end open.");

const itemKeys = {
  module: text.optional().describe("The pallet as polkadot.js names it, such as balances."),
  method: text.optional().describe("Such as Transfer for an event, or transferKeepAlive for a call."),
  specVersion,
};

export const filterShapes = {
  "substrate/EventHandler": section(itemKeys, { closed: true }),
  "substrate/CallHandler": section(
    { ...itemKeys, success: flag.optional(), isSigned: flag.optional() },
    { closed: true },
  ),
  "substrate/BlockHandler": section({ ...blockFilterKeys, specVersion }, { closed: true }),
};

const networkKeys = {
  chaintypes: section({ file: text.describe("JSON, YAML, or JavaScript with a default export.") })
    .optional()
    .describe("The types that the chain's metadata does not describe."),
};

export type NetworkKeys = z.output<z.ZodObject<typeof networkKeys>>;

export const shape: FamilyShape = {
  chainId,
  sourceKinds: ["substrate/Runtime"],
  filters: filterShapes,
  networkKeys,
  handlerKeys: {
    module: refused('"module" belongs under "filter". Move it there.'),
    method: refused('"method" belongs under "filter". Move it there.'),
  },
};
