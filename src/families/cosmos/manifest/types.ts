// A Cosmos chain's manifest, after reading and checking.

import type { BlockHandler, ChainManifest, Handler, Source, Template } from "../../../project/manifest.js";

export interface MessageFilter {
  /** A type URL, with its slash. */
  type: string;
  includeFailedTx?: true;
  /** By dotted path in the decoded message. */
  values?: Record<string, string>;
  contractCall?: string;
}

export interface TransactionHandler extends Handler {
  kind: "transaction";
  includeFailedTx?: true;
}

export interface MessageHandler extends Handler {
  kind: "message";
  /** Absent means every message, those of failed transactions too. */
  message?: MessageFilter;
}

export interface EventHandler extends Handler {
  kind: "event";
  type?: string;
  attributes?: Record<string, string>;
  /** Absent means any message or none, in failed transactions too. */
  message?: MessageFilter;
}

export type CosmosHandler = BlockHandler | TransactionHandler | MessageHandler | EventHandler;

export interface CosmosSource extends Source {
  handlers: CosmosHandler[];
}

/** An entry of `network.chaintypes`. */
export interface ChainType {
  name: string;
  file: string;
  text: string;
  messages: string[];
}

export interface CosmosNetwork {
  chainTypes: ChainType[];
  /** Whether `tx_search` may be asked which blocks to read. */
  txSearch: boolean;
}

/** What `createDynamicDatasource` adds to a template's filters. */
export type SourceArgs = { values?: Record<string, string>; attributes?: Record<string, string> };

export type CosmosTemplate = Template<CosmosSource>;
export type CosmosManifest = ChainManifest<CosmosSource, CosmosNetwork>;
