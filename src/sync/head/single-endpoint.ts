import type { Header } from "../../chain/blocks.js";
import type { HeaderSource } from "../../chain/sync.js";
import { codeOf } from "../../common/errors.js";
import type { Ask, RpcDialect, RpcMeaning } from "../../rpc/dialect.js";
import { expectRpcError } from "../../rpc/error.js";
import type { EndpointHandle, RpcClient, Send } from "../../rpc/types.js";
import { BLOCK_UNAVAILABLE } from "../errors.js";

const LACKS_IT: RpcMeaning[] = ["block-not-yet-known", "history-pruned", "tag-unsupported", "unknown"];

/** Questions about blocks to one endpoint, to compare it with the others. Undefined means that it lacks the block. */
export class SingleEndpoint {
  readonly #dialect: RpcDialect;
  readonly #source: HeaderSource;
  readonly #ask: Ask;

  constructor({ dialect }: RpcClient, source: HeaderSource, send: Send) {
    this.#dialect = dialect;
    this.#source = source;
    this.#ask = (async (method, params) => (await send(method, params)).result) as Ask;
  }

  async headHeight(): Promise<number> {
    const { head, blockIn } = this.#dialect;
    return blockIn(head, await this.#ask(head.method, head.params))?.height || 0;
  }

  finalized(): Promise<Header | undefined> {
    return headerIfKept(this.#source.finalized?.(this.#ask) ?? this.#source.latest(this.#ask));
  }

  async hashAt(height: number): Promise<string | undefined> {
    const header = await headerIfKept(this.#source.byHeight(this.#ask, height));
    return header?.height === height ? header.hash : undefined;
  }
}

async function headerIfKept(asked: Promise<Header | undefined>): Promise<Header | undefined> {
  try {
    const header = await asked;
    // A zero hash is a stand-in for a block that the node lacks.
    return header && !/^0x0+$/.test(header.hash) ? header : undefined;
  } catch (error) {
    if (codeOf(error) === BLOCK_UNAVAILABLE) return undefined;
    const { meaning, rpcCode } = expectRpcError(error);
    if (LACKS_IT.includes(meaning) || (meaning === "server-error" && rpcCode !== undefined)) return undefined;
    throw error;
  }
}

export interface ChainAccess {
  rpc: RpcClient;
  headerSource: HeaderSource;
}

/** Undefined if the endpoint is out of use or fails. */
export function askOnly<Result>(
  { rpc, headerSource }: ChainAccess,
  only: EndpointHandle,
  ask: (endpoint: SingleEndpoint) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result | undefined> {
  const route = { method: rpc.dialect.blockMethod, only, urgent: true, attempts: 3, signal };
  return rpc
    .route(route, (_, send) => ask(new SingleEndpoint(rpc, headerSource, send)))
    .catch((error) => (signal?.aborted ? Promise.reject(error) : undefined));
}
