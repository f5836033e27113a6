import type { TestChainOptions } from "../../../../chain/tooling.js";
import type { DynamicSource } from "../../../../project/manifest.js";
import { Harness } from "../../../../tooling/testing/harness.js";
import type { EvmManifest } from "../../manifest/types.js";
import { isRevert } from "../../runtime/globals/reverts.js";
import { Encoder } from "./encoder.js";
import { makeUpBlock } from "./made-up-block.js";
import { Mocks } from "./mocks.js";
import type { BlockPlace, BlockSpec, CallMock, LogSpec, TransactionSpec } from "./specs.js";
import { pinned, toChainBlock } from "./whole-block.js";

const FIRST_TIME = 1_700_000_000;
const BLOCK_SECONDS = 12;

/** One chain's handlers. Each of `log`, `transaction` and `block` runs a new block, and gives the number of handler calls. */
export class TestChain {
  readonly chainId: string;
  readonly #mocks = new Mocks();
  readonly #harness: Harness;
  readonly #encoder: Encoder;
  #nextNumber: number;
  #nextTime = FIRST_TIME;

  constructor(options: TestChainOptions) {
    const { manifest } = options;
    this.chainId = manifest.chainId;
    this.#harness = new Harness({
      ...options,
      endpoint: {
        request: (method, params, block) => this.#mocks.request(method, pinned(params, block)),
        isAnswer: isRevert,
      },
    });
    this.#encoder = new Encoder(manifest as EvmManifest, () => this.sources);
    this.#nextNumber = Math.max(1, ...manifest.dataSources.map(({ startBlock }) => startBlock));
  }

  /** The dynamic sources that handlers have created. */
  get sources(): DynamicSource[] {
    return this.#harness.sources;
  }

  /** Answers a contract call made through `api` or `client`. */
  mockCall(mock: CallMock): void {
    this.#mocks.addCall(mock, this.#encoder);
  }

  /** Answers any other JSON-RPC method, such as `eth_getBalance`, with what an endpoint would give. */
  mockRequest(method: string, answer: (params: unknown[]) => unknown): void {
    this.#mocks.addRequest(method, answer);
  }

  log(log: LogSpec, place?: BlockPlace): Promise<number> {
    return this.transaction({ logs: [log] }, place);
  }

  transaction(transaction: TransactionSpec, place?: BlockPlace): Promise<number> {
    return this.block({ ...place, transactions: [transaction] });
  }

  async block(spec: BlockSpec = {}): Promise<number> {
    const number = spec.number ?? this.#nextNumber;
    const timestamp = Number(spec.timestamp ?? this.#nextTime);
    const block = makeUpBlock({ chainId: this.chainId, number, timestamp }, spec.transactions ?? [], this.#encoder);
    this.#nextNumber = number + 1;
    this.#nextTime = timestamp + BLOCK_SECONDS;
    return this.#harness.run(toChainBlock(block));
  }
}
