import { inspect } from "node:util";
import { hideSecrets } from "../common/secrets.js";

/** A failure that the user can act on is its message alone. Any other is a fault, and keeps its stack. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return hideSecrets(`Error: ${inspect(error)}`);
  return hideSecrets(error.name === "ChainloomError" ? `Error: ${error.message}` : (error.stack ?? error.message));
}
