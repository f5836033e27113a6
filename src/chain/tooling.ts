// A family's part in the commands that make, build, test and publish a project.

import type { Logger } from "../common/log.js";
import type { MappingOptions } from "../mapping/types.js";
import type { ChainManifest } from "../project/manifest.js";
import type { Manifest, ManifestTable, Path } from "../project/reading/data.js";
import type { MemoryStore } from "../store/memory-store.js";
import type { ChainReader } from "../sync/types.js";
import type { BlockAccess } from "./blocks.js";

/** Lines by path, relative to the folder of generated code. A file without lines is not written. */
export type Modules = Record<string, string[]>;

export interface FamilyCodegen<Read extends ChainManifest = ChainManifest> {
  /** `chains` are the project's chains of this family. `contracts` counts the ABIs, for the command's summary. */
  generate(chains: Read[]): Promise<{ modules: Modules; contracts: number; warnings: string[] }>;
  /** The folders of `modules` whose types are checked only where handlers import them. */
  readonly folders: string[];
  /** Keys of the entry point's `HandlerGlobals`: those that SubQuery's types package declares too, and the others. */
  readonly globals: { subquery: string[]; own: string[] };
  /** More lines for `runtime.d.ts`. `types` is the module to import the handlers' argument types from. */
  declarations?(types: string): string[];
}

/** A package or scope that handlers may import without installing it, since Chainloom has a copy. */
export interface Library {
  name: string;
  /** An empty module that stands in for a package which only declares types. */
  file?: string;
  /**
   * For a scope that projects often have in several versions, whose types then do not fit one another: all are read
   * from the copy that this package of the project uses.
   */
  typesFrom?: string;
  /** Not every package manager shows Chainloom the dependencies of its dependencies. */
  dependencyOf?: string;
  /** For types that are slow to read, or too new for TypeScript 4: they are read only if a source file matches. */
  typesNeededBy?: RegExp;
  /** Code that a bundle runs at the end of one of its modules, in any copy of the library. */
  patch?: { module: RegExp; code: string };
}

/** A file to bundle. */
export interface BundleEntry {
  source: string;
  /** Relative to the output folder, without `.js`. */
  name: string;
}

export interface KnownChain {
  chainId: string;
  /** For file and variable names, such as `base-sepolia`. */
  label: string;
  publicEndpoint?: string;
}

/** What `init` was told of a chain. */
export interface NewChain extends KnownChain {
  endpoint?: string;
  address?: string;
  startBlock?: number;
}

export interface Starter {
  dataSources: ManifestTable[];
  templates?: ManifestTable[];
  /** Further settings under `network`. */
  network?: ManifestTable;
  /** Comments for the manifest, each beside the value at its path. */
  comments: [Path, string][];
  /** For the terminal. */
  notes: string[];
}

/** Answers the handlers' own calls. */
export interface TestEndpoint {
  request: ChainReader["request"];
  /** Whether an error is the chain's answer, such as a revert. Any other fails the block. */
  isAnswer(error: unknown): boolean;
}

export type TestChainOptions = Pick<MappingOptions, "manifest" | "family" | "effects" | "logger" | "env"> & {
  store: MemoryStore;
};

export interface RealChain extends TestEndpoint {
  /** All of it is at hand, since a handler cannot block the thread that does RPC. */
  fetchBlock(height: number): Promise<BlockAccess>;
  close(): Promise<void>;
}

export interface FamilyTesting {
  /** For `chainloom test`. */
  connect(manifest: ChainManifest, logger: Logger): RealChain;
  /** What `chain()` of `chainloom/testing` gives: it runs the handlers on made-up blocks. */
  createTestChain(options: TestChainOptions): { readonly chainId: string };
}

export interface FamilyTooling<Read extends ChainManifest = ChainManifest> {
  readonly codegen: FamilyCodegen<Read>;
  /** The export of this package that stands in for the family's `@subql/types-*`, such as "chainloom". */
  readonly entryPoint: string;
  readonly libraries: Library[];
  /** Set where SubQuery's types have changed under projects that still run, so that a type error only warns. */
  readonly buildsDespiteTypeErrors?: true;
  /** What to bundle besides the handlers, the tests and what `package.json` exports. */
  entries?(chains: Read[]): BundleEntry[];

  findChain(nameOrId: string): Promise<KnownChain | undefined>;
  askChainId(url: string): Promise<string>;
  /** The newest block, for a start that is counted back from it. */
  askHeight(url: string): Promise<number>;
  /** The manifest's part of a new project. `template` is one of the family's, or "empty". */
  starter(chain: NewChain, template: string): Promise<Starter>;
  /** Rewrites a sibling's sources for a new chain, where `addresses` stand in for the sibling's contracts. */
  adaptSources?(sources: ManifestTable[], addresses: string[]): ManifestTable[];

  /** A written source's `kind` and own keys, for manifests made from other manifests. Leave out what has no effect. */
  sourceSettings(source: unknown, isTemplate: boolean): ManifestTable;
  /** The same for `network`. `name` says what to write for a file. */
  networkSettings?(manifest: Manifest, name: (file: string) => string): ManifestTable;
  /** Texts to publish, by file: those that `networkSettings` names, and assets that are not to go as they are. */
  publishedFiles(chain: Read): Map<string, string>;

  testing(): Promise<FamilyTesting>;
}
