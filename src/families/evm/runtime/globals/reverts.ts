/** Whether the call ran and failed, as opposed to getting no answer. */
export function isRevert(error: unknown): boolean {
  return (error as { meaning?: unknown } | undefined)?.meaning === "execution-failed";
}

/** The bytes that a call reverted with. Nodes give them bare, after a word, or nested in an object. */
export function revertDataOf(error: unknown): string | undefined {
  return findData((error as { rpcData?: unknown } | undefined)?.rpcData);
}

function findData(value: unknown): string | undefined {
  if (typeof value === "string") return /^(?:\w+:? )?(0x[0-9a-f]*)$/i.exec(value)?.[1];
  if (typeof value !== "object" || value === null) return undefined;
  const { data, originalError } = value as { data?: unknown; originalError?: unknown };
  return findData(data ?? originalError);
}
