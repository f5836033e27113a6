import type { HeightRange } from "../../../../chain/blocks.js";
import type { LogQuery } from "../logs/types.js";

/** Fields under their RPC names. A number may be a JSON number or hex. */
export type Row = Record<string, unknown>;

export interface BulkQuery extends HeightRange {
  /** Each brings its logs, and with `transactionFields` their transactions. */
  logs: LogQuery[];
  transactions: { from?: string[]; to?: string[] }[];
  /** False where only the logs' blocks and transactions are wanted. */
  needsLogs: boolean;
  /** Besides the number, hash and time. */
  headerFields: string[];
  transactionFields: string[];
}

export interface BulkBlock {
  header: Row;
  logs: Row[];
  transactions: Row[];
}

export interface BulkPage {
  /**
   * The blocks with matches in order, ending with the last block that the service has shown itself to have read, which
   * may be short of `to`. Empty if it has none of the range.
   */
  blocks: BulkBlock[];
  /** The newest block of the replica that answered, if the answer shows it. */
  height?: number;
}

export interface BulkService {
  height(signal: AbortSignal): Promise<number>;
  query(query: BulkQuery, signal: AbortSignal): Promise<BulkPage>;
}
