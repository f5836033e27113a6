// A Substrate chain's manifest, after reading and checking.

import type { BlockHandler, ChainManifest, Handler, Source } from "../../../project/manifest.js";

/** Which events or calls are wanted. What is absent matches anything. */
export interface Selector {
  kind: "event" | "call";
  module?: string;
  method?: string;
  success?: boolean;
  isSigned?: boolean;
}

interface InRuntimes {
  /** Inclusive. Null leaves that end open. */
  specVersion?: [from: number | null, to: number | null];
}

export type ItemHandler = Handler & Selector & InRuntimes;
export type SubstrateHandler = ItemHandler | (BlockHandler & InRuntimes);

export interface SubstrateSource extends Source {
  handlers: SubstrateHandler[];
}

export interface SubstrateNetwork {
  chainTypesFile?: string;
}

export type SubstrateManifest = ChainManifest<SubstrateSource, SubstrateNetwork>;
