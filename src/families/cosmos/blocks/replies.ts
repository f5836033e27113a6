// What CometBFT's RPC answers. Integers are text, and any empty list or value may be null or absent.

export interface RpcBlockId {
  hash: string;
  parts: { total: number; hash: string };
}

export interface RpcHeader {
  version: { block: string; app?: string };
  chain_id: string;
  height: string;
  time: string;
  last_block_id: RpcBlockId;
  last_commit_hash: string;
  data_hash: string;
  validators_hash: string;
  next_validators_hash: string;
  consensus_hash: string;
  app_hash: string;
  last_results_hash: string;
  evidence_hash: string;
  proposer_address: string;
}

export interface RpcCommit {
  height: string;
  round: number;
  block_id: RpcBlockId;
  signatures?: { block_id_flag: number; validator_address?: string; timestamp?: string; signature?: string }[] | null;
}

export interface RpcBlock {
  block_id: RpcBlockId;
  block: {
    header: RpcHeader;
    data: { txs?: string[] | null };
    evidence?: { evidence?: unknown[] | null };
    last_commit?: RpcCommit | null;
  };
}

export interface RpcBlockMeta {
  block_id: RpcBlockId;
  header: RpcHeader;
  num_txs: string;
}

export interface RpcEvent {
  type: string;
  attributes?: { key?: string | null; value?: string | null; index?: boolean }[] | null;
}

export interface RpcTxResult {
  code?: number;
  codespace?: string;
  data?: string | null;
  log?: string;
  gas_wanted?: string;
  gas_used?: string;
  events?: RpcEvent[] | null;
}

export interface RpcResults {
  height: string;
  txs_results?: RpcTxResult[] | null;
  begin_block_events?: RpcEvent[] | null;
  end_block_events?: RpcEvent[] | null;
  finalize_block_events?: RpcEvent[] | null;
}

export interface RpcSearch {
  txs?: { hash: string; height: string; index: number; tx: string; tx_result: RpcTxResult }[] | null;
  total_count: string;
}

export interface RpcStatus {
  node_info: { network: string; version: string };
  sync_info: { latest_block_hash: string; latest_block_height: string; latest_block_time: string };
}

export interface RpcQuery {
  response: { code?: number; log?: string; value?: string | null; height?: string };
}

/** A hash as the engine spells it. */
export function engineHash(hash: string): string {
  return hash && `0x${hash.toLowerCase()}`;
}
