// The fields that bulk sources give just as RPC does. With such a source each group is a kind of part, so that sync
// learns which of them handlers read. Any other field needs the whole transaction or header, over RPC.

export const TRANSACTION_GROUPS: Record<string, string[]> = {
  parties: ["from", "to", "value"],
  fees: ["nonce", "type", "gas", "gasPrice", "maxFeePerGas", "maxPriorityFeePerGas"],
  input: ["input"],
};

export const HEADER_GROUP = { kind: "summary", id: "" };
export const HEADER_FIELDS = ["parentHash", "miner", "gasUsed", "gasLimit", "baseFeePerGas"];

export const GROUP_OF_FIELD = new Map(
  Object.entries(TRANSACTION_GROUPS).flatMap(([kind, fields]) => fields.map((field) => [field, kind])),
);

export function isTransactionGroup(kind: string): boolean {
  return Object.hasOwn(TRANSACTION_GROUPS, kind);
}

/** Undefined for a kind of part that is no group. */
export function fieldsOf(kind: string): string[] | undefined {
  if (kind === HEADER_GROUP.kind) return HEADER_FIELDS;
  return isTransactionGroup(kind) ? TRANSACTION_GROUPS[kind] : undefined;
}
