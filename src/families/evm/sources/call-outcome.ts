// A call has a result, fails in the EVM, or is failed by the endpoint. Only the first two are outcomes.
import { LRUCache } from "lru-cache";
import type { CallOutcome } from "../../../chain/blocks.js";
import type { CallResult } from "../../../chain/sync.js";
import { expectRpcError, RpcError } from "../../../rpc/error.js";
import type { EndpointHandle, Send } from "../../../rpc/types.js";
import { ranOutOfGas } from "../sync/halts.js";
import { EMPTY_ACCOUNT } from "./state-probes.js";

/** A refusal in unknown words is the EVM's once it has come this often, each time beside a control call that worked. */
const CONFIRMATIONS = 5;
/** The first time, it must also outlast a passing fault of the endpoint, such as one in reading that contract's state. */
const MIN_REFUSED_MS = 5000;
const MAX_WORDINGS = 256;
const GIVES_BYTES = /^eth_(call|getCode)$/;
const BYTES = /^0x[\da-f]*$/i;

export function failedInEvm({ message, rpcCode, rpcData }: RpcError): CallOutcome {
  return { failure: { message, rpcCode, rpcData } };
}

function wordingOf({ message }: RpcError): string {
  return message.replace(/0x[\da-f]+|\d+/gi, "0");
}

export class CallOutcomes {
  readonly #endpoints: readonly EndpointHandle[];
  /** Unknown words that have turned out to be an endpoint's own failure. */
  readonly #endpointWordings = new LRUCache<string, true>({ max: MAX_WORDINGS });
  readonly #evmWordings = new LRUCache<string, true>({ max: MAX_WORDINGS });

  constructor(endpoints: readonly EndpointHandle[]) {
    this.#endpoints = endpoints;
  }

  /** Gives the function for each try of one call. It rejects while the failure may be the endpoint's. */
  triesOf(method: string, params: unknown[]): (endpoint: EndpointHandle, send: Send) => Promise<CallResult> {
    const tried = new Set<EndpointHandle>();
    const unclear = new Map<EndpointHandle, { wording: string; repeats: number; since: number }>();
    const isAskedOfAll = (): boolean => this.#endpoints.every((other) => !other.up || tried.has(other));

    return async (endpoint, send) => {
      tried.add(endpoint);
      const earlier = unclear.get(endpoint);
      const reply = await send(method, params).catch(expectRpcError);
      if (!(reply instanceof RpcError)) {
        if (earlier) this.#endpointWordings.set(earlier.wording, true);
        if (reply.result !== null && GIVES_BYTES.test(method) && !BYTES.test(String(reply.result)))
          throw new RpcError("server-error", `${endpoint.name} answered ${method} with something other than bytes`);
        if (reply.result !== null || method === "eth_getProof")
          return { outcome: { result: reply.result }, lasting: true };
        throw new RpcError("block-not-yet-known", `${endpoint.name} answered ${method} with null`);
      }
      if (reply.meaning === "execution-failed") {
        const lasting = !ranOutOfGas(reply.message);
        if (lasting || isAskedOfAll()) return { outcome: failedInEvm(reply), lasting };
        throw new RpcError("unknown", reply.message);
      }
      if (method !== "eth_call" || !(await this.#failsAlone(reply, send, params))) throw reply;
      const wording = wordingOf(reply);
      const refusals = earlier?.wording === wording ? earlier : { wording, repeats: 0, since: performance.now() };
      unclear.set(endpoint, refusals);
      const hasLasted = this.#evmWordings.has(wording) || performance.now() - refusals.since >= MIN_REFUSED_MS;
      if (++refusals.repeats < CONFIRMATIONS || !hasLasted || !isAskedOfAll()) throw reply;
      this.#evmWordings.set(wording, true);
      return { outcome: failedInEvm(reply), lasting: false };
    };
  }

  /** Whether a node has refused the call in unknown words, and runs the same call to an account without code. */
  async #failsAlone(error: RpcError, send: Send, [transaction, ...rest]: unknown[]): Promise<boolean> {
    const wording = wordingOf(error);
    if (error.meaning !== "unknown" || error.rpcCode === undefined || this.#endpointWordings.has(wording)) return false;
    const control = await send("eth_call", [{ ...Object(transaction), to: EMPTY_ACCOUNT }, ...rest]).catch(
      expectRpcError,
    );
    if (!(control instanceof RpcError)) return control.result !== null;
    if (wordingOf(control) === wording) this.#endpointWordings.set(wording, true);
    return false;
  }
}
