// What tests say of made-up blocks. Values are anything that polkadot.js can make the field's type from.

export interface SubstrateEventSpec {
  module: string;
  method: string;
  /** The fields, in order. */
  data?: unknown[];
}

export interface SubstrateCallSpec {
  module: string;
  method: string;
  args?: unknown[];
  /** An address. Without one, the extrinsic is unsigned. */
  signer?: string;
  /** True unless given. `system.ExtrinsicSuccess` or `ExtrinsicFailed` is added after its events. */
  success?: boolean;
  events?: SubstrateEventSpec[];
}

export interface SubstrateBlockPlace {
  /** By default, the block after the last one. */
  number?: number;
  timestamp?: Date;
}

export interface SubstrateBlockSpec extends SubstrateBlockPlace {
  /** Events before the first call. */
  initialization?: SubstrateEventSpec[];
  calls?: SubstrateCallSpec[];
  finalization?: SubstrateEventSpec[];
}

export interface StorageMock {
  module: string;
  method: string;
  /** A map's keys. */
  args?: unknown[];
  value: unknown;
}
