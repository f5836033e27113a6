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
  | "timeout"
  | "server-error"
  /** The node ran the call and it failed, as on a revert. Asking again cannot help. */
  | "execution-failed"
  | "unknown";

export interface RequestOptions {
  signal?: AbortSignal;
  /** A handler or the head of the chain waits for it, so it skips the queue. */
  urgent?: boolean;
  /** The block that the call is about, which rules out endpoints that lag behind it or have pruned it. */
  height?: number;
  /** Failures to throw at once, because the caller has a better reaction than trying again. */
  throwOn?: RpcMeaning[];
  /** Gives up after this many attempts. By default, passing faults are tried again until the signal aborts. */
  attempts?: number;
}

export interface EndpointStatus {
  /** Safe to show: it holds no key. */
  name: string;
  healthy: boolean;
  calls: number;
  errors: Partial<Record<RpcMeaning, number>>;
  /** Why it is not in use. */
  problem?: string;
}

/** One chain's endpoints. An endpoint gets no call before it has reported the right chain id. */
export interface RpcClient {
  /** Resolves once one endpoint has reported the right chain id. Rejects if one reports another, or none can work. */
  connect(signal?: AbortSignal): Promise<void>;
  /** Batches, retries and fails over. A null result is returned as it is. Rejects with an `RpcError`. */
  request<Result>(method: string, params: unknown[], options?: RequestOptions): Promise<Result>;
  /** Pushes `newHeads` while a WebSocket endpoint is connected. Returns the function that ends it. */
  onNewHead(listener: (header: unknown) => void): () => void;
  /** Whether new heads are being pushed right now. */
  readonly pushesHeads: boolean;
  endpoints(): EndpointStatus[];
  /** What calls are held up by, if they are. Safe to show. */
  waitingFor(): string | undefined;
  close(): Promise<void>;
}
