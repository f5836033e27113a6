// What `import ... from "chainloom"` gives. It also stands in for the `@subql/*` packages that a project lacks.
// It is bundled with the handlers, so it must import no code.

// Not `export type *`, which TypeScript 4 cannot read.
export * from "./mapping/arguments.js";
export * from "./service/hooks/context.js";

export enum EthereumDatasourceKind {
  Runtime = "ethereum/Runtime",
}

export enum EthereumHandlerKind {
  Block = "ethereum/BlockHandler",
  Call = "ethereum/TransactionHandler",
  Event = "ethereum/LogHandler",
}

/** Declares a case for `chainloom test`: save some entities, run a handler on a real block, and expect others. */
export function subqlTest(
  name: string,
  blockHeight: number,
  dependentEntities: object[],
  expectedEntities: object[],
  handler: string,
): void {
  const scope = globalThis as { subqlTests?: object[] };
  scope.subqlTests ??= [];
  scope.subqlTests.push({ name, blockHeight, dependentEntities, expectedEntities, handler });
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
