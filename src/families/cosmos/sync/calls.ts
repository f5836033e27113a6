// A handler's own calls. The dialect has already turned a node's failure to look into an error of the endpoint.

import { LRUCache } from "lru-cache";
import type { CallResult, CallSource, StateCall } from "../../../chain/sync.js";
import { describeFailure } from "../../../rpc/classify.js";
import { RpcError } from "../../../rpc/error.js";
import type { EndpointHandle, RequestOptions, RpcClient, Send } from "../../../rpc/types.js";
import type { RpcQuery, RpcStatus } from "../blocks/replies.js";
import { STATUS } from "./dialect.js";

/** A page of one coin. Every chain has a supply, at every height. */
const SUPPLY_QUERY = { path: "/cosmos.bank.v1beta1.Query/TotalSupply", data: "0A021801", prove: false };
const FIRST_FIELD_TAG = 0x0a;
const MAX_CHECKS = 1024;

export class Calls implements CallSource {
  readonly #rpc: RpcClient;
  readonly #checks = new LRUCache<string, Promise<boolean>>({ max: MAX_CHECKS, ttl: 300_000 });

  constructor(rpc: RpcClient) {
    this.#rpc = rpc;
  }

  call({ method, params, block }: StateCall, options: RequestOptions): Promise<CallResult> {
    const pinned = block ? { ...params, height: String(block.height) } : params;
    return this.#rpc.route({ ...options, method, height: block?.height }, async (endpoint, send) => {
      const { result } = await send(method, pinned);
      if (method !== "abci_query" || !block) return { outcome: { result }, lasting: block !== undefined };
      if (!(await this.#hasState(endpoint, send, block.height))) {
        const detail = `its state at block ${block.height} is empty`;
        throw new RpcError("history-pruned", describeFailure(endpoint.name, "history-pruned", method, detail));
      }
      // Another version of the node may know the path, or word its error otherwise.
      return { outcome: { result }, lasting: !(result as RpcQuery).response.code };
    });
  }

  /** Up to SDK 0.45, which ran on Tendermint 0.34, a node that has pruned a height answers as if its state were empty. */
  async #hasState({ name }: EndpointHandle, send: Send, height: number): Promise<boolean> {
    const isOld = await this.#check(name, async () => {
      const { node_info } = (await send(STATUS.method, STATUS.params)).result as RpcStatus;
      return !/^v?(0\.3[7-9]|0\.[4-9]\d|[1-9])/.test(node_info.version);
    });
    if (!isOld) return true;
    return this.#check(`${name} ${height}`, async () => {
      const { response } = (await send("abci_query", { ...SUPPLY_QUERY, height: String(height) })).result as RpcQuery;
      return Boolean(response.code) || Buffer.from(response.value ?? "", "base64")[0] === FIRST_FIELD_TAG;
    });
  }

  #check(key: string, ask: () => Promise<boolean>): Promise<boolean> {
    let answer = this.#checks.get(key);
    if (!answer) {
      answer = ask();
      this.#checks.set(key, answer);
      answer.catch(() => this.#checks.delete(key));
    }
    return answer;
  }
}
