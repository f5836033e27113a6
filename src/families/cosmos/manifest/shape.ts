// What a Cosmos chain's manifest may hold, besides what every manifest may.

import { z } from "zod";
import type { FamilyShape } from "../../../chain/manifest.js";
import { blockFilterKeys } from "../../../project/checking/shape.js";
import { flag, normalChainId, oneOrMore, refused, scalar, section, text } from "../../../project/checking/values.js";

const chainId = scalar('a chain id, such as "cosmoshub-4"', [{ type: "string" }], (value) =>
  /^\S{1,50}$/.test(value) ? normalChainId(value) : undefined,
);

const typeUrl = scalar('a type URL, such as "/cosmos.bank.v1beta1.MsgSend"', [{ type: "string" }], (value) => {
  if (!/^[\w./-]+$/.test(value)) return undefined;
  return value.includes("/") ? value : `/${value}`;
});

const texts = z.record(
  z.string(),
  scalar("text, a number, true or false", [{ type: ["string", "number", "boolean"] }], (value) => value),
);

const includeFailedTx = flag.optional().describe("Also takes transactions that failed.");

const messageFilter = section(
  {
    type: typeUrl.describe("The message's type URL."),
    includeFailedTx,
    values: texts.optional().describe("Fields of the decoded message, by dotted path."),
    contractCall: text.optional().describe("For MsgExecuteContract: the key of the contract's message."),
  },
  { closed: true },
);

export const filterShapes = {
  "cosmos/BlockHandler": section(blockFilterKeys, { closed: true }),
  "cosmos/TransactionHandler": section({ includeFailedTx }, { closed: true }),
  "cosmos/MessageHandler": messageFilter,
  "cosmos/EventHandler": section(
    {
      type: text.describe("The event's type, such as transfer."),
      attributes: texts.optional().describe("Attributes that the event must have."),
      messageFilter: messageFilter.optional().describe("The message that the event must come from."),
    },
    { closed: true },
  ),
};

const networkKeys = {
  chaintypes: z
    .record(z.string(), section({ file: text.describe("A .proto file."), messages: oneOrMore(text) }))
    .optional()
    .describe("The chain's own message types, and the files of the types that they hold."),
  txSearch: flag.optional().describe("False reads every block with transactions, and never asks a node's index."),
};

export type NetworkKeys = z.output<z.ZodObject<typeof networkKeys>>;
export type WrittenMessageFilter = z.output<typeof messageFilter>;

export const shape: FamilyShape = {
  chainId,
  sourceKinds: ["cosmos/Runtime"],
  filters: filterShapes,
  networkKeys,
  sourceKeys: { options: section({ abi: text.optional() }).optional() },
  handlerKeys: {
    type: refused('"type" belongs under "filter". Move it there.'),
    messageFilter: refused('"messageFilter" belongs under "filter". Move it there.'),
  },
};
