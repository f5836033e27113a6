// What `import ... from "chainloom/cosmos"` gives, and `@subql/types-cosmos` in a project that lacks it. It is bundled
// with the handlers, so it must import no code.

export * from "./runtime/arguments.js";

export enum CosmosDatasourceKind {
  Runtime = "cosmos/Runtime",
}

export enum CosmosHandlerKind {
  Block = "cosmos/BlockHandler",
  Transaction = "cosmos/TransactionHandler",
  Message = "cosmos/MessageHandler",
  Event = "cosmos/EventHandler",
}

type OtherKeys = Record<string, unknown>;
type ByName<Value> = Map<string, Value> | Record<string, Value>;

export interface CosmosDatasource extends OtherKeys {
  kind: CosmosDatasourceKind;
  assets?: ByName<{ file: string }>;
  mapping: { file: string; handlers: { kind: CosmosHandlerKind; handler: string; filter?: OtherKeys }[] };
}

/** The outline of what a `project.ts` exports. Every value is checked when the manifest is read. */
export interface CosmosProject<Custom = never> extends OtherKeys {
  specVersion: string;
  schema: { file: string };
  network: OtherKeys & { chainId: string; chaintypes?: ByName<{ file: string; messages: string[] }> };
  dataSources: (Custom | (CosmosDatasource & { startBlock?: number; endBlock?: number }))[];
  templates?: ((Custom | CosmosDatasource) & { name: string })[];
}
