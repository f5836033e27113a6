// What the client has to know of a chain family's JSON-RPC.

export type RpcMeaning =
  | "range-too-wide"
  | "too-many-results"
  | "response-too-large"
  | "too-many-addresses"
  | "rate-limited"
  | "quota-exhausted"
  | "unauthorized"
  | "block-not-yet-known"
  | "history-pruned"
  | "method-unsupported"
  | "tag-unsupported"
  | "batch-refused"
  | "redirected"
  | "timeout"
  | "server-error"
  /** The node ran the call and it failed, as on a revert. Asking again cannot help. */
  | "execution-failed"
  | "unknown";

export type Params = unknown[] | Record<string, unknown>;

export interface Call {
  method: string;
  params: Params;
}

/** Makes one call. A null result is returned as it is. Rejects with an `RpcError`. */
export type Ask = <Result>(method: string, params: Params) => Promise<Result>;

/** A block that an endpoint has shown itself to have. */
export interface SeenBlock {
  height: number;
  hash?: string;
  parentHash?: string;
  /** It is the endpoint's newest. */
  isHead: boolean;
}

export interface WordedRefusal {
  status: number;
  code: number | undefined;
  /** Both in lower case, without URLs. */
  message: string;
  data: string;
  /** Set if the status or the code shows that a gateway turned the call away, whatever the words. */
  turnedAway: RpcMeaning | undefined;
  /** The meaning by the wordings that all families share, such as those for rates, quotas and keys. */
  worded: RpcMeaning | undefined;
  /** The meaning that it gets if the dialect gives none. */
  usual: RpcMeaning;
}

export interface RpcDialect {
  readonly chainId: {
    call: Call;
    /** Spelled as in a manifest that has been read. Undefined if the result holds no id. */
    read(result: unknown): string | undefined;
  };
  /** The cheapest call for which `blockIn` gives the endpoint's newest block. */
  readonly head: Call;
  /** The method that finds a block by its height, by which such calls are routed. */
  readonly blockMethod: string;
  /** Pushes may come as notifications or under the id of this call. Absent, the head is polled. */
  readonly newHeads?: { subscribe: Call; blockIn(message: unknown): SeenBlock | undefined };
  /** How many calls a WebSocket may have under way, where the default is too few. */
  readonly maxSocketCalls?: number;
  /** Where nodes serve their WebSocket, for a URL without a path. */
  readonly socketPath?: string;
  /** The most calls in a batch unless the endpoint's settings say otherwise, where nodes share one limit. */
  readonly batchSize?: number;
  blockIn(call: Call, result: unknown): SeenBlock | undefined;
  /** Such calls go to the endpoints that are furthest ahead. */
  asksFor(call: Call): "head" | "final" | undefined;
  /** The method's parameters are the engine's own, so a refusal in unknown words is waited out. */
  readsChainData(method: string): boolean;
  /** The method searches many blocks, so it travels alone and may be refused as too wide or too large. */
  isRangeQuery?(method: string): boolean;
  /** Calls of one size class have replies of about one size. By default, the class is the method. */
  sizeClassOf?(call: Call): string;
  meaningOf?(call: Call, refusal: WordedRefusal): RpcMeaning | undefined;
  /** A failure that comes in the form of a result. `envelope` is the whole JSON-RPC reply. */
  failureIn?(call: Call, envelope: { result?: unknown }): { meaning: RpcMeaning; detail: string } | undefined;
}
