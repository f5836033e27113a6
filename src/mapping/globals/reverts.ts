/** Whether the endpoint answered the call with an error of its own, rather than not at all. */
export function rpcCodeOf(error: unknown): number | undefined {
  const code = (error as { rpcCode?: unknown } | undefined)?.rpcCode;
  return typeof code === "number" ? code : undefined;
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
