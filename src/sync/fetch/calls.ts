import { toQuantity } from "../../common/quantity.js";
import { expectRpcError } from "../../rpc/error.js";
import type { RequestOptions, RpcClient } from "../../rpc/types.js";
import type { Headers } from "../head/headers.js";
import { orphaned } from "../payload/log-blocks.js";
import { makePart, type PartName, partValue } from "../payload/payload.js";
import type { Call, CallOutcome } from "../protocol.js";
import type { PartStore } from "./part-store.js";

type PinnedCall = Required<Call>;

/** Calls that fail by hash and work by number this often in a row show that the endpoints take no hash (EIP-1898). */
const REFUSALS_OF_HASH = 3;

/** Other failures to run, such as a gas cap, belong to the endpoint and not to the block. */
function isLasting(outcome: CallOutcome): boolean {
  return "result" in outcome ? outcome.result !== null : /revert/i.test(outcome.revert.message);
}

/** The handlers' own calls. */
export class Calls {
  readonly #rpc: RpcClient;
  readonly #headers: Headers;
  readonly #store: PartStore;
  #refusalsOfHash = 0;

  constructor(rpc: RpcClient, headers: Headers, store: PartStore) {
    this.#rpc = rpc;
    this.#headers = headers;
    this.#store = store;
  }

  async make({ method, params, block }: Call, options: RequestOptions): Promise<CallOutcome> {
    if (!block) return this.#send(method, params, options);
    const name: PartName = { kind: "call", id: `${method} ${JSON.stringify(params)}` };
    const stored = (await this.#store.open(["call"], block.height, block.height, block.final))(block, name);
    this.#store.count(stored !== undefined, block.final);
    if (stored) return partValue(stored);
    const outcome = await this.#pinned({ method, params, block }, { ...options, height: block.height });
    if (isLasting(outcome)) this.#store.keep(block.hash, [makePart(block.height, name, outcome)], block.final);
    return outcome;
  }

  async #pinned(call: PinnedCall, options: RequestOptions): Promise<CallOutcome> {
    const { method, params, block } = call;
    const byNumber = [...params, toQuantity(block.height)];
    if (block.final) return this.#send(method, byNumber, options);

    const byHash = this.#refusalsOfHash < REFUSALS_OF_HASH ? await this.#tryHash(call, options) : undefined;
    if (byHash && isLasting(byHash)) {
      this.#refusalsOfHash = 0;
      return byHash;
    }
    // A number means this block only if the height holds it both before and after the call.
    await this.#assertCanonical(call, options);
    const outcome = await this.#send(method, byNumber, options);
    await this.#assertCanonical(call, options);
    if (isLasting(outcome)) this.#refusalsOfHash++;
    return outcome;
  }

  async #tryHash({ method, params, block }: PinnedCall, options: RequestOptions): Promise<CallOutcome | undefined> {
    try {
      return await this.#send(method, [...params, { blockHash: block.hash }], {
        ...options,
        attempts: 3,
        throwOn: ["unknown", "tag-unsupported", "method-unsupported"],
      });
    } catch (error) {
      expectRpcError(error);
      return undefined;
    }
  }

  async #assertCanonical({ block }: PinnedCall, options: RequestOptions): Promise<void> {
    if ((await this.#headers.atOrBelow(block.height, options)).hash !== block.hash) throw orphaned(block);
  }

  async #send(method: string, params: unknown[], options: RequestOptions): Promise<CallOutcome> {
    try {
      return { result: (await this.#rpc.request(method, params, options)) ?? null };
    } catch (error) {
      const { meaning, message, rpcCode, rpcData } = expectRpcError(error);
      if (meaning !== "execution-failed") throw error;
      return { revert: { message, rpcCode, rpcData } };
    }
  }
}
