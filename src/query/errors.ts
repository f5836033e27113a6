// What a client is told when its request fails, whichever way the request came.

import { GraphQLError } from "graphql";
import { codeOf, messageOf } from "../common/errors.js";
import type { Logger } from "../common/log.js";
import { hideSecrets } from "../common/secrets.js";
import { STATEMENT_CANCELLED } from "../database/reader-types.js";
import { LIMITS, type LimitName, type Limits } from "./settings.js";

/** PostgreSQL's class of errors about a value, such as a date that does not exist. */
const BAD_VALUE = /^22/;
const TOO_INTRICATE = /^54/;
/** A table, column, type or schema is gone. */
const SCHEMA_CHANGED = /^(42P01|42703|42704|3F000)$/;
/** From `raise exception` in one of the project's own functions. */
const RAISED = "P0001";

/** `status` is that of the HTTP response, unless the request is one of a batch. */
export function requestError(message: string, code: string, status?: number): GraphQLError {
  return new GraphQLError(message, { extensions: status ? { code, http: { status } } : { code } });
}

export function badRequest(message: string, status = 400): GraphQLError {
  return requestError(message, "BAD_REQUEST", status);
}

export function unavailable(message: string): GraphQLError {
  return requestError(message, "UNAVAILABLE", 503);
}

export function overLimit(name: LimitName, limits: Limits, status = 400): GraphQLError {
  const { bounds, flag } = LIMITS[name];
  return requestError(`Over the limit of ${limits[name]} ${bounds} (${flag}).`, "LIMIT_EXCEEDED", status);
}

export function statusOf(error: GraphQLError): number | undefined {
  return (error.extensions.http as { status?: number } | undefined)?.status;
}

/** The same error with another message or other extensions, still pointing at its place. */
export function reword(
  error: GraphQLError,
  { message, extensions }: Pick<GraphQLError, "message" | "extensions">,
): GraphQLError {
  return new GraphQLError(message, { source: error.source, positions: error.positions, path: error.path, extensions });
}

/** True if a statement was stopped or never began. Running it again at once would only add to the load. */
export function wasCutShort(error: unknown): boolean {
  return [STATEMENT_CANCELLED, "overloaded", "caller-left", "database-unreachable"].includes(codeOf(error) ?? "");
}

export type Mask = (error: unknown) => GraphQLError;

/** Only errors that were written for the client pass. The others may hold SQL or paths, and go to the log. */
export function createMask(limits: Limits, logger: Logger): Mask {
  const logged = new WeakSet<object>();

  function explain(cause: unknown): GraphQLError {
    const code = codeOf(cause) ?? "";
    if (code === "overloaded") {
      return unavailable(
        `The service is busy (${LIMITS.maxQueue.flag}, ${LIMITS.maxConnections.flag}). Try again shortly.`,
      );
    }
    if (code === "caller-left") return unavailable("The request was cancelled.");
    if (code === "database-unreachable") return unavailable("The database cannot be reached. Try again shortly.");
    if (code === STATEMENT_CANCELLED) return overLimit("timeoutMs", limits, 200);
    if (BAD_VALUE.test(code)) return requestError("A value is malformed or out of range.", "BAD_USER_INPUT");
    if (TOO_INTRICATE.test(code)) return requestError("The query is too large to run. Split it.", "LIMIT_EXCEEDED");
    if (code === RAISED) return requestError(hideSecrets(messageOf(cause)), "BAD_USER_INPUT");
    // One failed statement may be the error of a thousand fields.
    if (!logged.has(Object(cause))) logger.error({ err: cause }, "A query failed");
    logged.add(Object(cause));
    if (SCHEMA_CHANGED.test(code)) return unavailable("The schema is being changed. Try again shortly.");
    return requestError("Unexpected error. The service's log has the cause.", "INTERNAL_SERVER_ERROR");
  }

  return (error) => {
    let cause = error;
    while (cause instanceof GraphQLError && cause.originalError) cause = cause.originalError;
    if (!(error instanceof GraphQLError)) return explain(cause);
    return cause instanceof GraphQLError ? error : reword(error, explain(cause));
  };
}
