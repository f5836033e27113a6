// What handlers are given, in the shapes of SubQuery and CosmJS.

/** Untyped, like parsed JSON. */
export type Decoded = ReturnType<JSON["parse"]>;

export interface Coin {
  denom: string;
  amount: string;
}

/** `nanoseconds` are those past its last whole millisecond. */
export type PreciseDate = Date & { nanoseconds?: number };

export interface BlockId {
  hash: Uint8Array;
  parts: { total: number; hash: Uint8Array };
}

export interface Header {
  version: { block: number; app: number };
  chainId: string;
  height: number;
  time: PreciseDate;
  lastBlockId: BlockId | null;
  lastCommitHash: Uint8Array;
  dataHash: Uint8Array;
  validatorsHash: Uint8Array;
  nextValidatorsHash: Uint8Array;
  consensusHash: Uint8Array;
  appHash: Uint8Array;
  lastResultsHash: Uint8Array;
  evidenceHash: Uint8Array;
  proposerAddress: Uint8Array;
}

export interface Commit {
  blockId: BlockId;
  height: number;
  round: number;
  signatures: { blockIdFlag: number; validatorAddress?: Uint8Array; timestamp?: PreciseDate; signature?: Uint8Array }[];
}

export interface Block {
  header: Header;
  lastCommit: Commit | null;
  txs: Uint8Array[];
  evidence: Decoded[];
}

/** Up to Tendermint 0.34, the keys and values in a transaction's `events` are bytes. */
export interface TxEvent<Text = string> {
  type: string;
  attributes: { key: Text; value: Text }[];
}

export interface TxData {
  code: number;
  codespace?: string;
  log?: string;
  data?: Uint8Array;
  events: TxEvent<string | Uint8Array>[];
  gasWanted: bigint;
  gasUsed: bigint;
}

export interface Log {
  msg_index: number;
  log: string;
  events: TxEvent[];
}

export interface Any {
  typeUrl: string;
  value: Uint8Array;
}

export interface DecodedTx {
  authInfo: {
    signerInfos: { publicKey?: Any; modeInfo?: Decoded; sequence: bigint }[];
    fee?: { amount: Coin[]; gasLimit: bigint; payer: string; granter: string };
    tip?: { amount: Coin[]; tipper: string };
  };
  body: {
    messages: Any[];
    memo: string;
    timeoutHeight: bigint;
    extensionOptions: Any[];
    nonCriticalExtensionOptions: Any[];
  };
  signatures: Uint8Array[];
}

export interface CosmosBlock {
  blockId: BlockId;
  block: Block & { id: string };
  header: Header;
  /** The result of each of `block.txs`. */
  txs: TxData[];
  transactions: CosmosTransaction[];
  messages: CosmosMessage[];
  events: CosmosEvent[];
}

export interface CosmosTransaction {
  idx: number;
  block: CosmosBlock;
  hash: string;
  tx: TxData;
  decodedTx: DecodedTx;
}

export interface CosmosMessage<Message = Decoded> {
  idx: number;
  block: CosmosBlock;
  tx: CosmosTransaction;
  msg: { typeUrl: string; decodedMsg: Message };
}

export enum CosmosEventKind {
  BeginBlock = "begin_block",
  EndBlock = "end_block",
  FinalizeBlock = "finalize_block",
  Message = "message",
  Transaction = "transaction",
}

/** A block's own events have null for `tx`, `msg` and `log`. */
export interface CosmosEvent {
  idx: number;
  block: CosmosBlock;
  tx: CosmosTransaction;
  msg?: CosmosMessage;
  event: TxEvent;
  log: Log;
  kind: CosmosEventKind;
}

export interface MsgExecuteContract<Message> {
  sender: string;
  contract: string;
  msg: Message;
  funds: Coin[];
}

export interface MsgMigrateContract<Message> {
  sender: string;
  contract: string;
  codeId: bigint;
  msg: Message;
}

export interface MsgInstantiateContract<Message> {
  sender: string;
  admin: string;
  codeId: bigint;
  label: string;
  msg: Message;
  funds: Coin[];
}

export interface Validator {
  address: Uint8Array;
  pubkey?: { algorithm: string; data: Uint8Array };
  votingPower: bigint;
  proposerPriority?: number;
}

export interface IndexedTx {
  height: number;
  txIndex: number;
  hash: string;
  code: number;
  events: TxEvent[];
  rawLog: string;
  tx: Uint8Array;
  msgResponses: Any[];
  gasUsed: bigint;
  gasWanted: bigint;
}

/** The reading half of CosmJS's `CosmWasmClient`. */
export interface CosmWasmSafeClient {
  getChainId(): Promise<string>;
  getHeight(): Promise<number>;
  getBlock(height?: number): Promise<{ id: string; header: Decoded; txs: Uint8Array[] }>;
  getTx(hash: string): Promise<IndexedTx | null>;
  /** Under `api`, the transactions of the block being handled, whatever the query. */
  searchTx(query?: Decoded): Promise<IndexedTx[]>;
  validators(): Promise<Validator[]>;
  getAccount(
    address: string,
  ): Promise<{ address: string; pubkey: Decoded; accountNumber: number; sequence: number } | null>;
  getSequence(address: string): Promise<{ accountNumber: number; sequence: number }>;
  getBalance(address: string, denom: string): Promise<Coin>;
  getCodes(): Promise<{ id: number; creator: string; checksum: string }[]>;
  getCodeDetails(codeId: number): Promise<{ id: number; creator: string; checksum: string; data: Uint8Array }>;
  getContracts(codeId: number): Promise<string[]>;
  getContractsByCreator(creator: string): Promise<string[]>;
  getContract(
    address: string,
  ): Promise<{ address: string; codeId: number; creator: string; admin?: string; label: string }>;
  getContractCodeHistory(address: string): Promise<{ operation: string; codeId: number; msg: Decoded }[]>;
  queryContractRaw(address: string, key: Uint8Array): Promise<Uint8Array | null>;
  queryContractSmart(address: string, query: Decoded): Promise<Decoded>;
  /** Any module's gRPC method, such as `/cosmos.staking.v1beta1.Query/Pool`, with a request in protobuf. */
  queryAbci(path: string, request: Uint8Array): Promise<Uint8Array>;
}

/** CosmJS's `Registry`. */
export interface Registry {
  register(typeUrl: string, type: Decoded): void;
  lookupType(typeUrl: string): Decoded;
  decode(message: Any): Decoded;
  encode(message: { typeUrl: string; value: Decoded }): Uint8Array;
  encodeAsAny(message: { typeUrl: string; value: Decoded }): Any;
}

export interface HandlerGlobals {
  /** Reads the state at the end of the block being handled. */
  api: CosmWasmSafeClient;
  /** Reads the newest state. */
  unsafeApi: CosmWasmSafeClient;
  registry: Registry;
}
