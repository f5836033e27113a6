// Turns a response, or the lack of one, into an outcome for each call that was sent.
import { messageOf } from "../common/errors.js";
import { type Call, classify, describeFailure } from "./classify.js";
import { RpcError } from "./error.js";
import { type Response, TransportError } from "./transport.js";
import type { RpcMeaning } from "./types.js";

/** Undefined when a batch's reply leaves the call out. */
export type Outcome = { result: unknown } | RpcError | undefined;

interface Envelope {
  id?: unknown;
  result?: unknown;
  error?: unknown;
  /** Nethermind streams long results, and can say only after the last item that it stopped early. */
  _streamStatus?: unknown;
}

/** A failure that comes in the form of a result. */
function hiddenFailure(
  endpointName: string,
  { method }: Call,
  { result, _streamStatus }: Envelope,
): RpcError | undefined {
  const failure = (meaning: RpcMeaning, detail: string): RpcError =>
    new RpcError(meaning, describeFailure(endpointName, meaning, method, detail));
  const status = String(_streamStatus ?? "complete").toLowerCase();
  if (status === "truncated") return failure("response-too-large", "it cut its reply short");
  if (status !== "complete") return failure("timeout", "it stopped in the middle of its reply");
  // reth fills the history that it was started without with headers that hold only a number.
  const { hash, number, timestamp } = Object(method.startsWith("eth_getBlockBy") && result) as Record<string, unknown>;
  const isStandIn = /^0x0+$/.test(String(hash)) && Number(timestamp) === 0;
  return isStandIn ? failure("history-pruned", `it has only a stand-in for block ${Number(number)}`) : undefined;
}

export function transportFailure(endpointName: string, method: string, error: unknown): RpcError {
  const reason = error instanceof TransportError ? error.reason : undefined;
  if (reason === "unreachable") {
    return new RpcError("server-error", `${endpointName} cannot be reached (${messageOf(error)})`, { unheard: true });
  }
  // A node that runs out of time stops in the middle of its reply.
  const meanings: Record<string, RpcMeaning> = { "too-large": "response-too-large", "cut-off": "timeout" };
  const meaning = meanings[reason ?? ""] ?? "server-error";
  return new RpcError(meaning, describeFailure(endpointName, meaning, method, messageOf(error)));
}

/** The calls were sent with ids that count up from `firstId`. */
export function readOutcomes(endpointName: string, calls: Call[], firstId: number, response: Response): Outcome[] {
  const { status, retryAfter, redirect, body } = response;
  if (redirect) {
    const message = describeFailure(endpointName, "redirected", calls[0].method, `HTTP ${status} to ${redirect}`);
    return calls.map(() => new RpcError("redirected", message));
  }
  const refusal = (call: Call, error: unknown): RpcError => classify(endpointName, call, { status, retryAfter, error });
  const outcomes: Outcome[] = calls.map(() => undefined);
  const envelopes = (Array.isArray(body) ? body : [body]).map((envelope): Envelope => Object(envelope));
  let general: unknown;
  for (const envelope of envelopes) {
    const { id, result, error } = envelope;
    const index = Number(id ?? Number.NaN) - firstId;
    const call: Call | undefined = calls[index];
    if (error && (!call || (calls.length > 1 && !Array.isArray(body)))) general = error;
    else if (call && error) outcomes[index] = refusal(call, error);
    else if (call && result !== undefined) outcomes[index] = hiddenFailure(endpointName, call, envelope) ?? { result };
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
