// The family's part of `import ... from "chainloom"`. It is bundled with the handlers, so it must import no code.

export * from "./runtime/arguments.js";

export enum EthereumDatasourceKind {
  Runtime = "ethereum/Runtime",
}

export enum EthereumHandlerKind {
  Block = "ethereum/BlockHandler",
  Call = "ethereum/TransactionHandler",
  Event = "ethereum/LogHandler",
  Trace = "ethereum/TraceHandler",
}

type OtherKeys = Record<string, unknown>;

interface SourceManifest extends OtherKeys {
  kind: EthereumDatasourceKind;
  options?: { abi?: string; address?: string };
  assets?: Map<string, { file: string }> | Record<string, { file: string }>;
  mapping: { file: string; handlers: { kind: EthereumHandlerKind; handler: string; filter?: OtherKeys }[] };
}

/** The outline of what a `project.ts` exports. Every value is checked when the manifest is read. */
export interface EthereumProject extends OtherKeys {
  specVersion: string;
  schema: { file: string };
  network: OtherKeys & { chainId: string };
  dataSources: (SourceManifest & { startBlock?: number; endBlock?: number })[];
  templates?: (SourceManifest & { name: string })[];
}
