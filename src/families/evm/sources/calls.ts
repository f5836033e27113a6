import { isDeepStrictEqual } from "node:util";
import type { BlockRef } from "../../../chain/blocks.js";
import type { CallResult, CallSource, StateCall } from "../../../chain/sync.js";
import { toQuantity } from "../../../common/quantity.js";
import { expectRpcError } from "../../../rpc/error.js";
import type { EndpointHandle, RequestOptions, Route, RpcClient } from "../../../rpc/types.js";
import { orphaned } from "../../../sync/errors.js";
import type { RpcBlock } from "../sync/types.js";
import type { EvmBlocks } from "./blocks.js";
import { CallOutcomes, failedInEvm } from "./call-outcome.js";
import { EmptyResults, isEmpty } from "./empty-results.js";
import { StateProbes } from "./state-probes.js";

type PinnedCall = Required<StateCall> & { params: unknown[] };

/** Calls that fail by hash and work by number this often in a row show that the endpoints take no hash (EIP-1898). */
const REFUSALS_OF_HASH = 3;
/** A gateway can send calls to a node without old state for a while, so that is not believed at once. */
const PATIENCE_MS = 8000;
/** The methods that read state. Those of the group name their block third, and the others second. */
const READS_STATE = /^eth_(?:call|getBalance|getCode|getTransactionCount|(getStorageAt|getProof))$/;

/** The handlers' own calls. */
export class EvmCalls implements CallSource {
  readonly #rpc: RpcClient;
  readonly #blocks: EvmBlocks;
  readonly #outcomes: CallOutcomes;
  readonly #emptyResults: EmptyResults;
  readonly #probes = new StateProbes();
  #refusalsOfHash = 0;

  constructor(rpc: RpcClient, blocks: EvmBlocks) {
    this.#rpc = rpc;
    this.#blocks = blocks;
    this.#outcomes = new CallOutcomes(rpc.handles);
    this.#emptyResults = new EmptyResults(rpc.handles);
  }

  call({ method, params: written, block }: StateCall, options: RequestOptions): Promise<CallResult> {
    const params = written as unknown[];
    return block ? this.#pinned({ method, params, block }, options) : this.#unpinned(method, params, options);
  }

  async #unpinned(method: string, params: unknown[], options: RequestOptions): Promise<CallResult> {
    const reads = READS_STATE.exec(method);
    if (reads) {
      const named = Number(params[reads[1] ? 2 : 1]);
      const height = Number.isSafeInteger(named) ? named : undefined;
      return this.#readState(method, params, { ...options, height });
    }
    try {
      return { outcome: { result: (await this.#rpc.request(method, params, options)) ?? null }, lasting: false };
    } catch (thrown) {
      const error = expectRpcError(thrown);
      if (error.meaning !== "execution-failed") throw error;
      return { outcome: failedInEvm(error), lasting: false };
    }
  }

  async #pinned(call: PinnedCall, options: RequestOptions): Promise<CallResult> {
    const { method, params, block } = call;
    const byNumber = [...params, toQuantity(block.height)];
    if (block.final) return this.#readState(method, byNumber, options);

    const byHash = this.#refusalsOfHash < REFUSALS_OF_HASH ? await this.#tryHash(call, options) : undefined;
    // No bytes is also what some nodes answer for a hash that they cannot read or do not know.
    if (byHash?.lasting && !isEmpty(byHash)) {
      this.#refusalsOfHash = 0;
      return byHash;
    }
    // A number means this block only if the height holds it both before and after the call.
    if ((await this.#blocks.atOrBelow(block.height, options)).hash !== block.hash) throw orphaned(block);
    const judged = await this.#readState(method, byNumber, options, block);
    if (judged.lasting && !isDeepStrictEqual(judged, byHash)) this.#refusalsOfHash++;
    return judged;
  }

  async #tryHash({ method, params, block }: PinnedCall, options: RequestOptions): Promise<CallResult | undefined> {
    const tryOn = this.#outcomes.triesOf(method, [...params, { blockHash: block.hash }]);
    const limits: RequestOptions = { attempts: 3, throwOn: ["unknown", "tag-unsupported", "method-unsupported"] };
    try {
      return await this.#rpc.route({ ...options, ...limits, method }, async (endpoint, send) => {
        const judged = await tryOn(endpoint, send);
        await this.#probes.assertHonoursNumber(endpoint, send, block.height);
        return (await this.#probes.honoursHash(endpoint, send, block.height)) ? judged : undefined;
      });
    } catch (error) {
      expectRpcError(error);
      return undefined;
    }
  }

  async #readState(
    method: string,
    params: unknown[],
    options: RequestOptions,
    unfinalized?: BlockRef,
  ): Promise<CallResult> {
    const [endpoint, judged] = await this.#ask({ ...options, method, patienceMs: PATIENCE_MS }, params, unfinalized);
    if (method !== "eth_call" || !isEmpty(judged)) return judged;
    const askOnce = async (only: EndpointHandle, method: string, params: unknown[]): Promise<CallResult> =>
      (await this.#ask({ ...options, method, only, attempts: 1 }, params, unfinalized))[1];
    return (await this.#emptyResults.review(endpoint, params, askOnce, options)) ?? judged;
  }

  /** With `unfinalized`, the endpoint that answers must have that block at the height afterwards. */
  #ask(route: Route, params: unknown[], unfinalized?: BlockRef): Promise<[EndpointHandle, CallResult]> {
    const { method, height } = route;
    const tryOn = this.#outcomes.triesOf(method, params);
    return this.#rpc.route(route, async (endpoint, send) => {
      const judged = await tryOn(endpoint, send);
      if (height !== undefined) await this.#probes.assertHonoursNumber(endpoint, send, height);
      if (unfinalized) {
        const { result } = await send("eth_getBlockByNumber", [toQuantity(unfinalized.height), false]);
        if ((result as RpcBlock | null)?.hash?.toLowerCase() !== unfinalized.hash) throw orphaned(unfinalized);
      }
      return [endpoint, judged];
    });
  }
}
