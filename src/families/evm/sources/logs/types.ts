import type { BlockRef } from "../../../../chain/blocks.js";
import type { RpcLog } from "../../sync/types.js";

/** One `eth_getLogs` filter, with any number of addresses. No addresses means every contract. */
export interface LogQuery {
  addresses?: string[];
  topics: (string[] | null)[];
}

export interface FetchedRange {
  to: number;
  logs: RpcLog[];
  endpoints: string[];
  pieced?: true;
}

/**
 * Gets the logs of a query, whatever the endpoints' limits. Logs come without removed ones or exact copies,
 * with one block hash for each height, ordered by block, transaction index and log index.
 */
export interface LogFetcher {
  /** How many blocks the next range of this query should span, and how many ranges are worth having in flight. */
  advice(query: LogQuery): { width: number; inFlight: number };
  /**
   * The logs of `from..to`, where `to` is at most `upTo`: after a refusal it answers for a shorter range. They are
   * `pieced` if the query was split, and then different nodes may have answered. Endpoints are told by name, and
   * those in `avoid` are asked only if no other will answer.
   */
  fetchFrom(
    query: LogQuery,
    from: number,
    upTo: number,
    signal: AbortSignal,
    avoid?: ReadonlySet<string>,
  ): Promise<FetchedRange>;
  /** The logs of one block, tied to its hash. Undefined if no endpoint knows that hash just now. */
  fetchBlock(query: LogQuery, block: BlockRef, signal?: AbortSignal): Promise<RpcLog[] | undefined>;
}
