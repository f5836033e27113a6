import { QueryBalanceRequest, QueryBalanceResponse } from "cosmjs-types/cosmos/bank/v1beta1/query.js";
import {
  QuerySmartContractStateRequest,
  QuerySmartContractStateResponse,
} from "cosmjs-types/cosmwasm/wasm/v1/query.js";
import type { TestChainOptions } from "../../../../chain/tooling.js";
import { ChainloomError } from "../../../../common/errors.js";
import type { DynamicSource } from "../../../../project/manifest.js";
import type { Params } from "../../../../rpc/dialect.js";
import { Harness } from "../../../../tooling/testing/harness.js";
import type { RpcQuery } from "../../blocks/replies.js";
import type { CosmosManifest } from "../../manifest/types.js";
import { Decoder } from "../../runtime/decoder.js";
import { makeUpBlock } from "./made-up-block.js";
import type { CosmosBlockPlace, CosmosBlockSpec, CosmosMessageSpec, CosmosTransactionSpec } from "./specs.js";
import { wholeBlock } from "./whole-block.js";

const FIRST_TIME_MS = 1_700_000_000_000;
const BLOCK_MS = 6000;
const INVALID_REQUEST = 18;

/** One chain's handlers. Each of `message`, `transaction` and `block` runs a new block, and gives the number of handler calls. */
export class CosmosTestChain {
  readonly chainId: string;
  readonly #harness: Harness;
  readonly #decoder = new Decoder();
  readonly #loaded: Promise<void>;
  readonly #queries = new Map<string, (request: Uint8Array) => Uint8Array>();
  readonly #balances = new Map<string, string>();
  readonly #contracts = new Map<string, (query: unknown) => unknown>();
  #nextHeight: number;
  #nextTimeMs = FIRST_TIME_MS;

  constructor(options: TestChainOptions) {
    const manifest = options.manifest as CosmosManifest;
    this.chainId = manifest.chainId;
    const request = async (method: string, params: Params): Promise<RpcQuery> => this.#answer(method, params);
    this.#harness = new Harness({ ...options, endpoint: { request, isAnswer: () => false } });
    this.#loaded = this.#decoder.load(manifest.network?.chainTypes ?? [], options.logger);
    this.#nextHeight = Math.max(1, ...manifest.dataSources.map(({ startBlock }) => startBlock));
    this.mockQuery("/cosmos.bank.v1beta1.Query/Balance", (bytes) => {
      const { address, denom } = QueryBalanceRequest.decode(bytes);
      const amount = this.#balances.get(`${address} ${denom}`) ?? unmocked(`the ${denom} of ${address}`, "mockBalance");
      return QueryBalanceResponse.encode({ balance: { denom, amount } }).finish();
    });
    this.mockQuery("/cosmwasm.wasm.v1.Query/SmartContractState", (bytes) => {
      const { address, queryData } = QuerySmartContractStateRequest.decode(bytes);
      const answer = this.#contracts.get(address) ?? unmocked(`the contract ${address}`, "mockContract");
      const data = Buffer.from(JSON.stringify(answer(JSON.parse(Buffer.from(queryData).toString())) ?? null));
      return QuerySmartContractStateResponse.encode({ data }).finish();
    });
  }

  /** The dynamic sources that handlers have created. */
  get sources(): DynamicSource[] {
    return this.#harness.sources;
  }

  /** Answers `api.getBalance`. */
  mockBalance(address: string, denom: string, amount: bigint | number | string): void {
    this.#balances.set(`${address} ${denom}`, String(amount));
  }

  /** Answers `api.queryContractSmart`. An error that `answer` throws is the contract's. */
  mockContract(address: string, answer: (query: unknown) => unknown): void {
    this.#contracts.set(address, answer);
  }

  /** Answers any other gRPC method, such as `/cosmos.auth.v1beta1.Query/Account`, in protobuf. */
  mockQuery(path: string, answer: (request: Uint8Array) => Uint8Array): void {
    this.#queries.set(path, answer);
  }

  message(message: CosmosMessageSpec, place?: CosmosBlockPlace): Promise<number> {
    return this.transaction({ messages: [message] }, place);
  }

  transaction(transaction: CosmosTransactionSpec, place?: CosmosBlockPlace): Promise<number> {
    return this.block({ ...place, transactions: [transaction] });
  }

  async block(spec: CosmosBlockSpec = {}): Promise<number> {
    const { height = this.#nextHeight, time = new Date(this.#nextTimeMs) } = spec;
    this.#nextHeight = height + 1;
    this.#nextTimeMs = time.getTime() + BLOCK_MS;
    await this.#loaded;
    return this.#harness.run(
      wholeBlock(...makeUpBlock({ chainId: this.chainId, height, time }, spec, this.#decoder.registry)),
    );
  }

  #answer(method: string, params: Params): RpcQuery {
    if (method !== "abci_query")
      throw new ChainloomError(
        "bad-test",
        `A handler called ${method}, which needs a real chain. Use "chainloom test".`,
      );
    const { path, data } = params as { path: string; data: string };
    const answer = this.#queries.get(path) ?? unmocked(path, "mockQuery");
    const height = String(this.#nextHeight - 1);
    try {
      return { response: { height, value: Buffer.from(answer(Buffer.from(data, "hex"))).toString("base64") } };
    } catch (error) {
      if (error instanceof ChainloomError) throw error;
      return { response: { height, code: INVALID_REQUEST, log: String(error) } };
    }
  }
}

function unmocked(subject: string, mock: string): never {
  throw new ChainloomError("bad-test", `A handler asked for ${subject}. Answer it with ${mock}().`);
}
