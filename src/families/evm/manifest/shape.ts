// What an EVM chain's manifest may hold, besides what every manifest may.

import { z } from "zod";
import type { FamilyShape } from "../../../chain/manifest.js";
import { blockFilterKeys } from "../../../project/checking/shape.js";
import {
  flag,
  normalChainId,
  oneOf,
  oneOrMore,
  refused,
  scalar,
  section,
  text,
  wholeNumber,
} from "../../../project/checking/values.js";
import { networkKeys } from "./bulk.js";

export function readAddress(value: string): string | undefined {
  const digits = /^(?:0x)?([\da-f]{40})$/i.exec(value)?.[1];
  return digits && `0x${digits.toLowerCase()}`;
}

const address = scalar(
  "an address: 0x and 40 hex digits",
  // An editor reads an address without quotes as a number.
  [{ type: "string", pattern: "^0[xX][0-9a-fA-F]{40}$" }, { type: "number" }],
  readAddress,
);

export function readChainId(value: string): string | undefined {
  const id = normalChainId(value);
  return /^\d{1,20}$/.test(id) ? id : undefined;
}

const chainId = scalar(
  'a chain id, such as "1" for Ethereum or "137" for Polygon',
  [{ type: "string", pattern: "^([0-9]+|0x[0-9a-fA-F]+)$" }, { type: "integer" }],
  readChainId,
);

const topicValue = z.union([z.null(), z.literal(""), text]);
const topic = z.union([z.array(topicValue), topicValue]);

/** In a trace filter, it stands for the address of the source or of the template's instance. */
export const THE_SOURCE = "source";

const party = scalar(
  `an address (0x and 40 hex digits) or "${THE_SOURCE}"`,
  [{ type: "string", pattern: `^(0[xX][0-9a-fA-F]{40}|${THE_SOURCE})$` }, { type: "number" }],
  (value) => (value.toLowerCase() === THE_SOURCE ? THE_SOURCE : readAddress(value)),
);

const outcome = scalar("true, false or any", [{ type: "boolean" }, { enum: ["any"] }], (value) =>
  value.toLowerCase() === "any" ? ("any" as const) : flag.safeParse(value).data,
);

const calledFunction = text.nullable().optional().describe("A signature, or hex that the input starts with.");

export const filterShapes = {
  "ethereum/LogHandler": section(
    {
      topics: oneOrMore(topic)
        .optional()
        .describe('Up to four: a signature, a value, a list of them, null for any, or "!null".'),
    },
    { closed: true },
  ),
  "ethereum/TransactionHandler": section(
    {
      from: address.optional(),
      to: address.nullable().optional().describe("The source's address unless given. Null selects creations."),
      type: wholeNumber(0).optional().describe("The type of transaction, such as 0x2."),
      function: calledFunction,
      success: outcome.optional().describe("True leaves out reverted transactions, which are handled by default."),
    },
    { closed: true },
  ),
  "ethereum/TraceHandler": section(
    {
      from: oneOrMore(party)
        .optional()
        .describe(`The caller. "${THE_SOURCE}" selects the frames that the source makes.`),
      to: oneOrMore(party).optional().describe("The source's address unless given."),
      function: calledFunction,
      type: oneOrMore(oneOf("call", "delegatecall", "staticcall", "callcode", "create", "selfdestruct")).optional(),
      withValue: flag.optional().describe("Whether the frame moves the chain's coin."),
      success: outcome.optional().describe("True by default. False selects reverted frames, and any selects both."),
    },
    { closed: true },
  ),
  "ethereum/BlockHandler": section(blockFilterKeys, { closed: true }),
};

const sourceKeys = {
  address: refused('"address" belongs under "options". Move it there.'),
  abi: refused('"abi" belongs under "options". Move it there.'),
  wholeBlock: flag.optional().describe("In a template: a new source also gets its earlier logs of the same block."),
  options: section({
    address: z
      .union([z.array(address), address])
      .optional()
      .describe("The contract, or a list of them. Without it, every contract matches."),
    abi: text.optional().describe("The asset that decodes logs and transactions."),
    startBlock: refused('"startBlock" belongs beside "options", not under it. Move it there.'),
    endBlock: refused('"endBlock" belongs beside "options", not under it. Move it there.'),
    wholeBlock: refused('"wholeBlock" belongs beside "options", not under it. Move it there.'),
  }).optional(),
};

export type SourceKeys = z.output<z.ZodObject<typeof sourceKeys>>;

export const shape: FamilyShape = {
  chainId,
  sourceKinds: ["ethereum/Runtime"],
  filters: filterShapes,
  networkKeys,
  sourceKeys,
  handlerKeys: {
    topics: refused('"topics" belongs under "filter". Move it there.'),
    function: refused('"function" belongs under "filter". Move it there.'),
  },
};
