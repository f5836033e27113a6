// What `import ... from "chainloom/substrate"` gives, which also stands in for `@subql/types`. It is bundled with the
// handlers, so it must import no code.

import type { ApiPromise } from "@polkadot/api";
import type { ApiDecoration } from "@polkadot/api/types";
import type { GenericExtrinsic } from "@polkadot/types";
import type { EventRecord, SignedBlock } from "@polkadot/types/interfaces";
import type { AnyTuple, IEvent } from "@polkadot/types/types";
import type { CommonGlobals } from "../../mapping/public.js";

export enum SubstrateDatasourceKind {
  Runtime = "substrate/Runtime",
}

export enum SubstrateHandlerKind {
  Block = "substrate/BlockHandler",
  Call = "substrate/CallHandler",
  Event = "substrate/EventHandler",
}

// Intersections, not interfaces: in a project without polkadot.js, these fall back to untyped values.
export type SubstrateBlock = SignedBlock & {
  /** Of the runtime that ran the block. */
  specVersion: number;
  timestamp: Date | undefined;
  events: EventRecord[];
};

export interface SubstrateExtrinsic<Args extends AnyTuple = AnyTuple> {
  /** Its index in the block. */
  idx: number;
  extrinsic: GenericExtrinsic<Args>;
  block: SubstrateBlock;
  events: EventRecord[];
  success: boolean;
}

export type SubstrateEvent<Data extends AnyTuple = AnyTuple> = Omit<EventRecord, "event"> & {
  event: IEvent<Data>;
  /** Its index in the block. */
  idx: number;
  block: SubstrateBlock;
  /** Absent for an event of initialization or finalization. */
  extrinsic?: SubstrateExtrinsic;
};

export type LightSubstrateEvent<Data extends AnyTuple = AnyTuple> = SubstrateEvent<Data>;

export interface HandlerGlobals extends CommonGlobals {
  /** Pinned to the block that is being handled. */
  api: ApiDecoration<"promise"> & { rpc: ApiPromise["rpc"] };
  unsafeApi: ApiPromise | undefined;
}

type OtherKeys = Record<string, unknown>;

interface SourceManifest extends OtherKeys {
  kind: SubstrateDatasourceKind;
  mapping: { file: string; handlers: { kind: SubstrateHandlerKind; handler: string; filter?: OtherKeys }[] };
}

/** The outline of what a `project.ts` exports. Every value is checked when the manifest is read. */
export interface SubstrateProject<CustomSource = never> extends OtherKeys {
  specVersion: string;
  schema: { file: string };
  network: OtherKeys & { chainId: string; chaintypes?: { file: string } };
  dataSources: (SourceManifest | CustomSource)[];
  templates?: ((SourceManifest | CustomSource) & { name: string })[];
}
