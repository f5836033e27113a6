// The three calls that blocks are read with. A reply that is not of the block asked for is the endpoint's failure.
// A block's replies are large, and `use` takes what it needs of one at once. A promise that has waited long is in V8's
// old generation, and would keep its value alive until the next full collection.

import type { BlockPlace, HeightRange } from "../../../chain/blocks.js";
import { describeFailure } from "../../../rpc/classify.js";
import { expectRpcError, RpcError } from "../../../rpc/error.js";
import type { RequestOptions, RpcClient, RpcMeaning } from "../../../rpc/types.js";
import type { Head } from "../blocks/items.js";
import { engineHash, type RpcBlock, type RpcBlockMeta, type RpcResults } from "../blocks/replies.js";

/** As many as `blockchain` gives. */
export const METAS_PER_CALL = 20;

const NO_METAS: RpcMeaning[] = ["history-pruned", "block-not-yet-known", "method-unsupported", "unknown"];
const MAX_METAS_ATTEMPTS = 8;
/** The `data_hash` of a block without transactions. Forks such as Celestia have another. */
const EMPTY_DATA_HASH = "E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855";

export class CometNode {
  readonly #rpc: RpcClient;
  #usesEmptyDataHash = false;

  constructor(rpc: RpcClient) {
    this.#rpc = rpc;
  }

  /** `txCount` is how many transactions the list of headers gave the block. */
  block<Used>(
    place: BlockPlace,
    options: RequestOptions,
    use: (reply: RpcBlock) => Used,
    txCount?: number,
  ): Promise<Used> {
    return this.#checked("block", place.height, options, use, (reply) => {
      if (!reply.block?.data || !isHeadOf(place.height, { ...reply, header: reply.block.header }))
        return "no such block";
      const count = reply.block.data.txs?.length ?? 0;
      if (count !== (txCount ?? count)) return `${count} of its ${txCount} transactions`;
      return place.hash && engineHash(reply.block_id?.hash ?? "") !== place.hash ? "another hash" : undefined;
    });
  }

  results<Used>(
    height: number,
    txCount: number,
    options: RequestOptions,
    use: (reply: RpcResults) => Used,
  ): Promise<Used> {
    return this.#checked("block_results", height, options, use, (reply) => {
      if (Number(reply.height) !== height) return "no such block";
      const count = reply.txs_results?.length ?? 0;
      return count === txCount ? undefined : `${count} results for ${txCount} transactions`;
    });
  }

  /** The headers of up to `METAS_PER_CALL` blocks, with how many transactions each has. Any may be left out. */
  async metas({ from, to }: HeightRange, options: RequestOptions): Promise<Map<number, RpcBlockMeta>> {
    const metas = new Map<number, RpcBlockMeta>();
    if (this.#rpc.handles.every((endpoint) => endpoint.lacks("blockchain", from))) return metas;
    const route = { ...options, method: "blockchain", height: to, oldest: from };
    const reply = await this.#rpc
      .route({ ...route, throwOn: NO_METAS, attempts: MAX_METAS_ATTEMPTS }, (_, send) =>
        send("blockchain", { minHeight: String(from), maxHeight: String(to) }),
      )
      .catch((error) => void expectRpcError(error));
    const listed: unknown = Object(reply?.result).block_metas;
    const all = Array.isArray(listed) ? (listed as RpcBlockMeta[]) : [];
    this.#usesEmptyDataHash ||= all.some((meta) => meta?.header?.data_hash === EMPTY_DATA_HASH);
    for (const meta of all) {
      const height = Number(meta?.header?.height);
      if (!isHeadOf(height, Object(meta)) || !/^\d+$/.test(meta.num_txs)) continue;
      // A count of 0 has the block skipped, so the header must bear it out.
      const hasData = this.#usesEmptyDataHash && meta.header.data_hash !== EMPTY_DATA_HASH;
      if (Number(meta.num_txs) > 0 || !hasData) metas.set(height, meta);
    }
    return metas;
  }

  #checked<Reply, Used>(
    method: string,
    height: number,
    options: RequestOptions,
    use: (reply: Reply) => Used,
    flawOf: (reply: Partial<Reply>) => string | undefined,
  ): Promise<Used> {
    return this.#rpc.route({ ...options, method, height }, async (endpoint, send) => {
      const reply = await send(method, { height: String(height) });
      const { result } = reply;
      reply.result = undefined;
      const flaw = flawOf(Object(result));
      if (!flaw) return use(result as Reply);
      const detail = `its reply for block ${height} has ${flaw}`;
      throw new RpcError("server-error", describeFailure(endpoint.name, "server-error", method, detail));
    });
  }
}

function isHeadOf(height: number, { block_id, header }: Partial<Head>): boolean {
  const isWhole = /^[\da-f]{64}$/i.test(block_id?.hash ?? "") && Number.isFinite(Date.parse(header?.time ?? ""));
  return isWhole && Number(header?.height) === height;
}
