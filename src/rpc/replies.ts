// Turns a response, or the lack of one, into an outcome for each call that was sent.
import { messageOf } from "../common/errors.js";
import { classify, describeFailure, type ReplySource } from "./classify.js";
import type { Call } from "./dialect.js";
import { RpcError } from "./error.js";
import { type Response, TransportError } from "./transport.js";
import type { RpcMeaning } from "./types.js";

/** Undefined when a batch's reply leaves the call out. */
export type Outcome = { result: unknown } | RpcError | undefined;

interface Envelope {
  id?: unknown;
  result?: unknown;
  error?: unknown;
}

function outcomeOf({ name, dialect }: ReplySource, call: Call, envelope: Envelope): Outcome {
  const failure = dialect.failureIn?.(call, envelope);
  if (!failure) return { result: envelope.result };
  return new RpcError(failure.meaning, describeFailure(name, failure.meaning, call.method, failure.detail));
}

export function transportFailure(endpointName: string, method: string, error: unknown): RpcError {
  const reason = error instanceof TransportError ? error.reason : undefined;
  if (reason === "unreachable") {
    return new RpcError("server-error", `${endpointName} cannot be reached (${messageOf(error)})`, {
      notDelivered: true,
    });
  }
  // A node that runs out of time stops in the middle of its reply.
  const meanings: Record<string, RpcMeaning> = { "too-large": "response-too-large", "cut-off": "timeout" };
  const meaning = meanings[reason ?? ""] ?? "server-error";
  return new RpcError(meaning, describeFailure(endpointName, meaning, method, messageOf(error)));
}

/** The calls were sent with ids that count up from `firstId`. */
export function readOutcomes(speaker: ReplySource, calls: Call[], firstId: number, response: Response): Outcome[] {
  const endpointName = speaker.name;
  const { status, retryAfter, redirect, body } = response;
  if (redirect) {
    const message = describeFailure(endpointName, "redirected", calls[0].method, `HTTP ${status} to ${redirect}`);
    return calls.map(() => new RpcError("redirected", message));
  }
  const refusal = (call: Call, error: unknown): RpcError => classify(speaker, call, { status, retryAfter, error });
  const outcomes: Outcome[] = calls.map(() => undefined);
  const envelopes = (Array.isArray(body) ? body : [body]).map((envelope): Envelope => Object(envelope));
  let general: unknown;
  for (const envelope of envelopes) {
    const { id, result, error } = envelope;
    const index = Number(id ?? Number.NaN) - firstId;
    const call: Call | undefined = calls[index];
    if (error && (!call || (calls.length > 1 && !Array.isArray(body)))) general = error;
    else if (call && error) outcomes[index] = refusal(call, error);
    else if (call && result !== undefined) outcomes[index] = outcomeOf(speaker, call, envelope);
  }
  if (general === undefined && outcomes.some(Boolean)) return outcomes;

  const [first] = calls;
  const isCutOff = status === 200 && typeof body === "string" && /^\s*([[{]|$)/.test(body);
  const isMisaddressed = status === 200 && envelopes.some(({ result }) => result !== undefined);
  let failure: RpcError;
  if (general !== undefined) failure = refusal(first, general);
  else if (isCutOff)
    failure = transportFailure(endpointName, first.method, new TransportError("cut-off", "broken JSON"));
  else if (isMisaddressed) failure = transportFailure(endpointName, first.method, "it answered another call");
  else failure = refusal(first, body);
  return outcomes.map((outcome) => outcome ?? failure);
}
