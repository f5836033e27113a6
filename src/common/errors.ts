import { hideSecrets } from "./secrets.js";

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

/** The message as it is printed, logged and served: a ChainloomError's begins with its code in docs/errors.md. */
export function codedMessageOf(error: unknown): string {
  return error instanceof ChainloomError ? `[${error.code}] ${error.message}` : messageOf(error);
}

/**
 * What may be served of a failure. Foreign text, such as a handler's error, can hold a secret that nothing masks, so a
 * ChainloomError has it below its first line, and it is left to the log.
 */
export function publicMessageOf(error: unknown): string {
  const [summary, ...details] =
    error instanceof ChainloomError ? codedMessageOf(error).split("\n") : ["It failed.", ""];
  return hideSecrets(details.length > 0 ? `${summary} The node's log has the details.` : summary);
}

/** An error's causes, outermost first. */
export function causesOf(error: unknown): unknown[] {
  const causes = new Set<unknown>();
  const causeOf = (effect: unknown): unknown => (effect as { cause?: unknown } | null | undefined)?.cause;
  for (let cause = causeOf(error); cause !== undefined && !causes.has(cause); cause = causeOf(cause)) causes.add(cause);
  return [...causes];
}
