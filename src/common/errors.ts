/**
 * A failure that the user can act on. Its message says what happened, where, and what to do next, so commands print
 * it without a stack. `code` tells failures apart, also after they have crossed a thread.
 */
export class ChainloomError extends Error {
  override name = "ChainloomError";
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The `code` of a ChainloomError, of a system error or of a PostgreSQL error. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
