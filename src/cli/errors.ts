import { inspect } from "node:util";
import { ChainloomError, causesOf, codedMessageOf, messageOf } from "../common/errors.js";
import { hideSecrets } from "../common/secrets.js";

/** A failure that the user can act on is its message alone. Any other is a fault, and keeps its stack. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return hideSecrets(`Error: ${inspect(error)}`);
  // The system's own, such as a file that cannot be written, name the place and the cause too.
  const isPlain = error instanceof ChainloomError || "syscall" in error;
  const causes = causesOf(error).map(messageOf);
  return hideSecrets(
    isPlain ? `Error: ${codedMessageOf(error)}` : [error.stack ?? error.message, ...causes].join("\nCaused by: "),
  );
}
