import type { Params, RpcDialect, RpcMeaning } from "./dialect.js";

export type { RpcMeaning };

export interface RequestOptions {
  signal?: AbortSignal;
  /** A handler or the head of the chain waits for it, so it skips the queue. */
  urgent?: boolean;
  /** The block that the call is about, which rules out endpoints that lag behind it or have pruned it. */
  height?: number;
  /**
   * Failures to throw at once, because the caller has a better reaction than trying again. When the failure is that
   * an endpoint lacks a block, method or tag, the other working endpoints are asked first.
   */
  throwOn?: RpcMeaning[];
  /** Gives up after this many attempts. By default, passing faults are tried again until the signal aborts. */
  attempts?: number;
  /**
   * For this long the call is tried again even if every endpoint has refused it with a lasting error, such as pruned
   * history.
   */
  patienceMs?: number;
}

export interface EndpointOptions {
  url: string;
  headers?: Record<string, string>;
  batchSize?: number;
  rateLimit?: number;
  primary?: boolean;
  sync?: { backoffMillis?: number; queryTimeoutMillis?: number; intervalCeiling?: number };
}

export interface Reply {
  result: unknown;
  /** This call's share of the reply, after decompression. */
  bytes: number;
  milliseconds: number;
}

/** An endpoint, for callers that fit each call to the endpoint's own limits. */
export interface EndpointHandle {
  readonly name: string;
  readonly options: EndpointOptions;
  readonly up: boolean;
  /** Its newest block, as far as its answers have shown. */
  readonly head: number;
  /** Whether it has reached `height`. It is asked unless that is known. */
  reached(height: number): Promise<boolean>;
  /** Whether it has lately served the block with this hash. */
  served(hash: string): boolean;
  /** Whether it has lately shown that it cannot answer such a call. */
  lacks(method: string, height?: number): boolean;
  /** Sends such calls elsewhere for a while. */
  avoidFor(method: string): void;
  /** Checks again that it serves the right chain, and takes it out of use if not. */
  recheck(): Promise<void>;
}

export interface Route extends RequestOptions {
  method: string;
  /** The oldest block that the call is about, if that is not `height`. */
  oldest?: number;
  /** It asks for the newest blocks, so the endpoints that are furthest ahead should answer. */
  newest?: boolean;
  /** No other endpoint will do. */
  only?: EndpointHandle;
  /** How many calls the job would take on an endpoint. */
  effort?(endpoint: EndpointHandle): number;
}

export interface SendOptions {
  /** A larger reply is dropped as too large. */
  maxBytes?: number;
  /**
   * The call is larger than any that the endpoint has answered, so a refusal that names a rate limit may be about its
   * size.
   */
  trial?: boolean;
  /** A plan may lack the method, so a refusal of the key or the quota does not take the endpoint out of use. */
  optional?: boolean;
}

/** One try of one call. */
export type Send = (method: string, params: Params, options?: SendOptions) => Promise<Reply>;

/** Checks an endpoint that has reported the right chain id. Resolves with what is wrong with its chain, if anything. */
export type ChainCheck = (endpoint: EndpointHandle, send: Send) => Promise<string | undefined>;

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
  readonly dialect: RpcDialect;
  /** Resolves once one endpoint has reported the right chain id. Rejects if one reports another, or none can work. */
  connect(signal?: AbortSignal): Promise<void>;
  /** Batches, retries and fails over. A null result is returned as it is. Rejects with an `RpcError`. */
  request<Result>(method: string, params: Params, options?: RequestOptions): Promise<Result>;
  /** Runs `attempt` on the best endpoint, and again wherever `request` would if it rejects with an `RpcError`. */
  route<Result>(route: Route, attempt: (endpoint: EndpointHandle, send: Send) => Promise<Result>): Promise<Result>;
  readonly handles: readonly EndpointHandle[];
  /** Pushes new heads while a WebSocket endpoint is connected. Returns the function that ends it. */
  onNewHead(listener: (header: unknown) => void): () => void;
  /** Whether new heads are being pushed right now. */
  readonly pushesHeads: boolean;
  endpoints(): EndpointStatus[];
  /** What calls are held up by, if they are, in words that follow "waiting for". Safe to show. */
  waitingFor(): string | undefined;
  close(): Promise<void>;
}
