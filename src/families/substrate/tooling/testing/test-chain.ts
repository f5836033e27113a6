import { createRequire } from "node:module";
import type { TestChainOptions } from "../../../../chain/tooling.js";
import { ChainloomError } from "../../../../common/errors.js";
import type { DynamicSource } from "../../../../project/manifest.js";
import { Harness } from "../../../../tooling/testing/harness.js";
import { loadChainTypes } from "../../chain-types.js";
import type { SubstrateManifest } from "../../manifest/types.js";
import { fromHex } from "../../protocol.js";
import { createRegistry, expand, type RuntimeDescription, type RuntimeVersion } from "../../scale/registry.js";
import { connect } from "../../sync/sync.js";
import { findChain } from "../known-chains.js";
import { Encoder } from "./encoder.js";
import { MadeUpNode } from "./made-up-node.js";
import type {
  StorageMock,
  SubstrateBlockPlace,
  SubstrateBlockSpec,
  SubstrateCallSpec,
  SubstrateEventSpec,
} from "./specs.js";
import { WholeBlocks } from "./whole-blocks.js";

const FIRST_TIME_MS = 1_700_000_000_000;
const BLOCK_MS = 6000;

/** It comes with `@polkadot/api`, which most projects have. */
function sampleMetadata(chain: string, { file }: SubstrateManifest): string {
  try {
    return createRequire(file)(`@polkadot/types-support/metadata/v14/${chain}-hex`).default;
  } catch {
    const fix = "Call useMetadata() first, or install @polkadot/types-support in the project.";
    throw new ChainloomError("bad-test", `Made-up blocks need a runtime's metadata. ${fix}`);
  }
}

/** One chain's handlers. Each of `event`, `call` and `block` runs a new block, and gives the number of handler calls. */
export class SubstrateTestChain {
  readonly chainId: string;
  readonly #manifest: SubstrateManifest;
  readonly #node = new MadeUpNode();
  readonly #blocks: WholeBlocks;
  readonly #harness: Harness;
  readonly #storage: StorageMock[] = [];
  #runtime: { description: RuntimeDescription; encoder: Encoder } | undefined;
  #nextNumber: number;
  #nextTimeMs = FIRST_TIME_MS;

  constructor(options: TestChainOptions) {
    this.#manifest = options.manifest as SubstrateManifest;
    this.chainId = this.#manifest.chainId;
    this.#blocks = new WholeBlocks(connect(this.#node, this.#manifest), this.#manifest);
    this.#harness = new Harness({ ...options, endpoint: this.#blocks });
    this.#nextNumber = Math.max(1, ...this.#manifest.dataSources.map(({ startBlock }) => startBlock));
  }

  /** The dynamic sources that handlers have created. */
  get sources(): DynamicSource[] {
    return this.#harness.sources;
  }

  /** Runs the next blocks with this result of `state_getMetadata`. Until then it is Polkadot's, or for Kusama its own. */
  useMetadata(metadata: string): void {
    this.#runtime = this.#runtimeOf(metadata);
  }

  /** Sets a value for `api.query`, from the next block on. Other keys have their defaults. */
  mockStorage(mock: StorageMock): void {
    this.#storage.push(mock);
  }

  /** Answers any other JSON-RPC method, such as `state_call`, with what an endpoint would give. */
  mockRequest(method: string, answer: (params: unknown[]) => unknown): void {
    this.#node.mocks.set(method, answer);
  }

  /** An event that no extrinsic caused. */
  event(event: SubstrateEventSpec, place?: SubstrateBlockPlace): Promise<number> {
    return this.block({ ...place, initialization: [event] });
  }

  call(call: SubstrateCallSpec, place?: SubstrateBlockPlace): Promise<number> {
    return this.block({ ...place, calls: [call] });
  }

  async block(spec: SubstrateBlockSpec = {}): Promise<number> {
    const isKusama = (await findChain(this.chainId))?.label === "kusama";
    this.#runtime ??= this.#runtimeOf(sampleMetadata(isKusama ? "kusama" : "polkadot", this.#manifest));
    const { description, encoder } = this.#runtime;
    for (const mock of this.#storage.splice(0)) this.#node.storage.set(...encoder.storage(mock));
    const height = spec.number ?? this.#nextNumber;
    const timeMs = spec.timestamp?.getTime() ?? this.#nextTimeMs;
    const block = this.#node.add({ height, timeMs, runtime: description, ...encoder.block(spec) });
    this.#nextNumber = height + 1;
    this.#nextTimeMs = timeMs + BLOCK_MS;
    return this.#harness.run(await this.#blocks.read(block));
  }

  #runtimeOf(hex: string): { description: RuntimeDescription; encoder: Encoder } {
    const metadata = fromHex(hex.trim());
    if (!metadata) throw new ChainloomError("bad-test", "useMetadata takes the result of state_getMetadata, as hex.");
    const unnamed = { chain: "Test", properties: {}, version: { specName: "test", specVersion: 0 }, metadata };
    const loaded = createRegistry(unnamed, loadChainTypes(this.#manifest));
    const version = expand(loaded).consts.system?.version?.toJSON();
    const { specName, specVersion } = { ...unnamed.version, ...(version as Partial<RuntimeVersion>) };
    return { description: { ...unnamed, version: { specName, specVersion } }, encoder: new Encoder(loaded) };
  }
}
