// An EVM chain's manifest, after reading and checking. Hex is lower case.

import type { Abi } from "viem";
import type {
  Asset,
  BlockHandler,
  ChainManifest,
  DataSource,
  Handler,
  Source,
  Template,
} from "../../../project/manifest.js";

/** A 32-byte word, a sorted list of several, `"!null"` for any word that is present, or null for anything at all. */
export type TopicFilter = string | string[] | null;

/** The positions of the parameters that an event indexes. */
export type EventVersion = number[];

export interface LogHandler extends Handler {
  kind: "log";
  topics: TopicFilter[];
  /** Set where the ABI has several versions of the event, and the filter names one. */
  version?: EventVersion;
  /** The declaration of the anonymous event that it gets. `topics` are then its indexed values alone. */
  anonymous?: string;
}

export interface TransactionHandler extends Handler {
  kind: "transaction";
  /** Absent means every transaction, whatever the source's address. */
  filter?: {
    from?: string;
    /** Null selects contract creations; absent means the source's address. */
    to?: string | null;
    type?: string;
    /** Hex that the input starts with; null selects an empty input. */
    inputPrefix?: string | null;
    success?: boolean;
  };
}

export type Party = "from" | "to";

export interface TraceHandler extends Handler {
  kind: "trace";
  /** What is absent takes any frame. A list is sorted. */
  filter: {
    from?: string | string[];
    to?: string | string[];
    /** The party that must have the source's address, if it has one. */
    sourceIs?: Party;
    type?: string | string[];
    inputPrefix?: string | null;
    withValue?: boolean;
    success?: boolean;
  };
}

export type EvmHandler = LogHandler | TransactionHandler | TraceHandler | BlockHandler;

export interface EvmAsset extends Asset {
  abi: Abi;
}

export interface EvmSource extends Source {
  /** A data source may have a sorted list of several. */
  address?: string | string[];
  /** A key of `assets`. */
  abiName?: string;
  assets: Record<string, EvmAsset>;
  handlers: EvmHandler[];
  /** In a template: a new source also gets the logs that came before its creation in the same block. */
  wholeBlock?: true;
}

export interface BulkSettings {
  service: "hypersync" | "portal";
  url: string;
  token?: string;
}

export interface EvmNetwork {
  /** In order of preference. */
  bulk: BulkSettings[];
}

export type EvmDataSource = DataSource<EvmSource>;
export type EvmTemplate = Template<EvmSource>;
export type EvmManifest = ChainManifest<EvmSource, EvmNetwork | undefined>;
