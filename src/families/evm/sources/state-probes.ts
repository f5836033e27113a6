// Finds out whether an endpoint reads state at the block that a call names. Some answer from their latest instead.

import { toQuantity } from "../../../common/quantity.js";
import type { RpcMeaning } from "../../../rpc/dialect.js";
import { expectRpcError, RpcError } from "../../../rpc/error.js";
import type { EndpointHandle, Send } from "../../../rpc/types.js";
import type { RpcBlock } from "../sync/types.js";

/** Code that returns NUMBER and TIMESTAMP. It is run as a contract creation, so it needs no contract on the chain. */
const WHICH_BLOCK = { data: "0x436000524260205260406000f3" };
const TWO_WORDS = /^0x([\da-f]{64})([\da-f]{64})$/i;
/** An account without code, to which any call succeeds. */
export const EMPTY_ACCOUNT = "0x00000000000000000000000000000000c4a17100";
/** Far enough below a block to tell the two apart, and near enough for a node that keeps 128 states. */
const PROBE_DEPTH = 32;
const FAR_ABOVE_THE_HEAD = 2 ** 31 - 2;
/** A node can be replaced behind its address. */
const TRUSTED_MS = 300_000;
const MAX_SERVER_ERRORS = 3;
const SAYS_NOTHING: RpcMeaning[] = ["rate-limited", "quota-exhausted", "unauthorized", "timeout", "redirected"];
const LACKS_THE_BLOCK: RpcMeaning[] = ["history-pruned", "block-not-yet-known"];

type Form = "number" | "hash";

/** One endpoint's findings. */
class Probe {
  readonly #findings = new Map<Form, { honoured: Promise<boolean>; at: number }>();
  #serverErrors = 0;

  honours(form: Form, send: Send, height: number): Promise<boolean> {
    const known = this.#findings.get(form);
    if (known && performance.now() - known.at < TRUSTED_MS) return known.honoured;
    const earlier = Math.max(0, height - PROBE_DEPTH);
    const honoured = form === "number" ? this.#honoursNumber(send, earlier) : this.#honoursHash(send, earlier);
    this.#findings.set(form, { honoured, at: performance.now() });
    honoured.catch(() => this.#findings.delete(form));
    return honoured;
  }

  async #honoursNumber(send: Send, height: number): Promise<boolean> {
    const answer = await this.#ask(send, "eth_call", [WHICH_BLOCK, toQuantity(height)]);
    if (answer instanceof RpcError) {
      if (LACKS_THE_BLOCK.includes(answer.meaning)) return true;
      const ahead = await this.#ask(send, "eth_call", [{ to: EMPTY_ACCOUNT }, toQuantity(FAR_ABOVE_THE_HEAD)]);
      return ahead !== "0x";
    }
    const [number, time] = (TWO_WORDS.exec(String(answer)) ?? []).slice(1).map((word) => Number(`0x${word}`));
    // Some nodes run a call as the next block would. On Arbitrum, NUMBER is Ethereum's, so the time decides.
    if (!(number > height + 1)) return true;
    return time <= Number((await this.#header(send, height))?.timestamp);
  }

  async #honoursHash(send: Send, height: number): Promise<boolean> {
    const blockHash = (await this.#header(send, height))?.hash;
    if (!blockHash) return true;
    const [byNumber, byHash] = await Promise.all(
      [toQuantity(height), { blockHash }].map((block) => this.#ask(send, "eth_call", [WHICH_BLOCK, block])),
    );
    return byNumber instanceof RpcError || byNumber === byHash;
  }

  async #header(send: Send, height: number): Promise<RpcBlock | undefined> {
    const block = await this.#ask(send, "eth_getBlockByNumber", [toQuantity(height), false]);
    return block instanceof RpcError ? undefined : ((block as RpcBlock | null) ?? undefined);
  }

  /** The result, or the refusal if that is about the call. */
  async #ask(send: Send, method: string, params: unknown[]): Promise<unknown> {
    try {
      return (await send(method, params)).result;
    } catch (thrown) {
      const error = expectRpcError(thrown);
      const mayPass = error.meaning === "server-error" && this.#serverErrors++ < MAX_SERVER_ERRORS;
      if (mayPass || error.notDelivered || SAYS_NOTHING.includes(error.meaning)) throw error;
      return error;
    }
  }
}

export class StateProbes {
  readonly #probes = new Map<EndpointHandle, Probe>();

  /** Rejects as an endpoint without old state would, so that the call goes to another or stops the chain. */
  async assertHonoursNumber(endpoint: EndpointHandle, send: Send, height: number): Promise<void> {
    if (await this.#of(endpoint).honours("number", send, height)) return;
    const problem = `${endpoint.name} ignores the block that a call names, and answers from its latest state`;
    throw new RpcError("history-pruned", problem);
  }

  /** Whether a block's hash (EIP-1898) means the same to it as the block's number. */
  honoursHash(endpoint: EndpointHandle, send: Send, height: number): Promise<boolean> {
    return this.#of(endpoint).honours("hash", send, height);
  }

  #of(endpoint: EndpointHandle): Probe {
    const probe = this.#probes.get(endpoint) ?? new Probe();
    this.#probes.set(endpoint, probe);
    return probe;
  }
}
