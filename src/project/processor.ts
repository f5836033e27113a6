// A custom data source's processor: the user's own file, in SubQuery's form, which turns a family's ordinary handler
// arguments into others, such as EVM logs out of a parachain's events.

import { createRequire } from "node:module";
import { dirname } from "node:path";
import { compileFunction } from "node:vm";
import type { CustomSource } from "./manifest.js";
import { isTable, type ManifestTable } from "./reading/data.js";
import { readText } from "./text-file.js";

interface Input {
  input: unknown;
  filter: unknown;
  ds: object;
}

export interface HandlerProcessor {
  baseHandlerKind: string;
  /** One of the family's filters, or a list of which any may match. */
  baseFilter?: unknown;
  filterValidator?(filter: unknown): void;
  filterProcessor(input: Input): boolean;
  transformer(input: Input & { api: unknown; assets: Record<string, string> }): Promise<object[]>;
}

/** Without a `specVersion`, it takes its arguments one by one, and gives one result. */
interface EarlyHandlerProcessor extends Omit<HandlerProcessor, "filterProcessor" | "transformer"> {
  filterProcessor(filter: unknown, input: unknown, ds: object): boolean;
  transformer(input: unknown, ds: object, api: unknown, assets: Record<string, string>): Promise<object>;
}

export interface Processor {
  kind: string;
  validate?(ds: object, assets: Record<string, string>): void;
  dsFilterProcessor?(ds: object, api: unknown): boolean;
  handlerProcessors: Record<string, HandlerProcessor | EarlyHandlerProcessor>;
}

export function loadProcessor(file: string): Processor {
  const module: { exports: ManifestTable } = { exports: {} };
  const scope = {
    exports: module.exports,
    require: createRequire(file),
    module,
    __filename: file,
    __dirname: dirname(file),
  };
  compileFunction(readText(file, "bundle"), Object.keys(scope), { filename: file }).apply(
    module.exports,
    Object.values(scope),
  );
  const processor = module.exports.default ?? module.exports;
  if (!isTable(processor) || !isTable(processor.handlerProcessors)) {
    throw new Error('its default export has no "handlerProcessors"');
  }
  return processor as ManifestTable & Processor;
}

export function handlerProcessorOf({ handlerProcessors }: Processor, kind: string): HandlerProcessor {
  const given = handlerProcessors[kind];
  if ("specVersion" in given) return given as HandlerProcessor;
  const early = given as EarlyHandlerProcessor;
  return {
    ...early,
    filterProcessor: ({ filter, input, ds }) => early.filterProcessor(filter, input, ds),
    transformer: async ({ input, ds, api, assets }) => [await early.transformer(input, ds, api, assets)],
  };
}

/** The source as processors know it. `args` are those of a template's instance. */
export function processorInput({ written, file, assets }: CustomSource, args?: ManifestTable): object {
  const { options } = written.processor as { options?: ManifestTable };
  return {
    ...written,
    processor: { file, options: args ? { ...options, ...args } : options },
    assets: new Map(Object.entries(assets).map(([name, path]) => [name, { file: path }])),
  };
}

export function assetTexts({ assets }: CustomSource): Record<string, string> {
  return Object.fromEntries(Object.entries(assets).map(([name, file]) => [name, readText(file, "ABI")]));
}

/** The second argument of `createDynamicDatasource` as it will be after a restart, for a template that takes any. */
export function plainArgs(args: unknown = {}): ManifestTable {
  if (!isTable(args)) throw new Error("The second argument of createDynamicDatasource must be an object.");
  return JSON.parse(JSON.stringify(args));
}
