// How a family's manifests are checked and read. `project/checking` does what all families share.

import type { z } from "zod";
import type { Asset, ChainManifest, Source, SourceOf } from "../project/manifest.js";
import type { Manifest, Path } from "../project/reading/data.js";

/** A family's part of the manifest's shape, made of the kinds of value in `project/checking/values.ts`. */
export interface FamilyShape {
  /** Gives the id in its one spelling, which must be that of `normalChainId`. */
  chainId: z.ZodType<string>;
  sourceKinds: string[];
  /** Each kind of handler, with the shape of its `filter`. */
  filters: Record<string, z.ZodType>;
  /** Further keys of `network`, of a data source or template, and of a handler. */
  networkKeys?: z.ZodRawShape;
  sourceKeys?: z.ZodRawShape;
  handlerKeys?: z.ZodRawShape;
}

export interface WrittenHandler {
  key: number;
  name: string;
  /** A key of the shape's `filters`. */
  kind: string;
  path: Path;
  /** The family checks the filter, at `[...path, "filter"]`. */
  hasFilter: boolean;
}

/** A data source or template, with all that families share read already. */
export interface WrittenSource<Read extends Source = Source, Keys = object> {
  manifest: Manifest;
  path: Path;
  /** The values of the shape's `sourceKeys`. */
  keys: Keys;
  common: Pick<Read, "assets" | "mappingFile" | "endBlock">;
  handlers: WrittenHandler[];
}

/**
 * What decides which events a source's handlers get, besides its blocks. It is stored, and a change asks for a reindex,
 * so its text and the order of its keys must stay as they are from release to release.
 */
export interface SourceFingerprint {
  address?: string;
  /** Each handler with its filter. */
  handlers: string[];
  /** How the assets decode what the handlers get. */
  decoding: string[];
  /** Which version of an event each handler has chosen. Like `wholeBlock`, absent unless in use. */
  versions?: string[];
  wholeBlock?: true;
}

export interface ManifestRules<Read extends ChainManifest = ChainManifest, SourceKeys = object, NetworkKeys = object> {
  readonly shape: FamilyShape;
  /** What a `project.ts` imports from the family's `@subql/types-*` package. */
  readonly scriptExports: object;
  /** Gives the manifest's `network`, from the values of the shape's `networkKeys`. */
  readNetwork?(keys: NetworkKeys, manifest: Manifest): Promise<Read["network"]>;
  /** Called once for each file. `namedAt` is the place that refers to it, for messages. */
  readAsset?(file: string, namedAt: string): Promise<Asset>;
  readSource(written: WrittenSource<SourceOf<Read>, SourceKeys>): Promise<SourceOf<Read>>;
  /** Checks the second argument of `createDynamicDatasource`, and gives what is to be stored of it. */
  readSourceArgs(template: Read["templates"][number], args: unknown): Record<string, unknown>;
  fingerprint(source: SourceOf<Read>): SourceFingerprint;
}
