// Data sources and templates: their assets read, and every filter turned into hex.

import type { Abi } from "viem";
import { messageOf } from "../../common/errors.js";
import { toQuantity } from "../../common/quantity.js";
import { readAbi } from "../abi.js";
import type { Asset, Handler, Template, TransactionHandler } from "../manifest.js";
import { fileAt, type Manifest, type Path, placeAt, refuseAt } from "../reading/data.js";
import { hashSignature, readSignature } from "../signatures.js";
import { choices, folded } from "../spelling.js";
import { check } from "./check.js";
import { type CheckedHandler, type CheckedSource, filterShapes } from "./shape.js";
import { checkEventVersions, type FilterContext, readAt, readTopics } from "./topics.js";

export interface SourceContext {
  manifest: Manifest;
  /** By file, so that sources share one copy. */
  abis: Map<string, Abi>;
  nextHandlerKey: number;
}

export async function readSource(
  source: CheckedSource,
  path: Path,
  context: SourceContext,
): Promise<Omit<Template, "name" | "wholeBlock">> {
  const { manifest, abis } = context;
  const assets = new Map<string, Asset>();
  for (const name of Object.keys(source.assets ?? {})) {
    const filePath = [...path, "assets", name, "file"];
    const file = fileAt(manifest, filePath);
    const abi = abis.get(file) ?? (await readAbi(file, placeAt(manifest, filePath)));
    abis.set(file, abi);
    assets.set(name, { file, abi });
  }
  const { address, abi: wanted } = source.options ?? {};
  const abiName = wanted && findAsset(wanted, [...assets.keys()], manifest, [...path, "options", "abi"]);
  const abi = abiName ? assets.get(abiName)?.abi : undefined;
  const handlers: Handler[] = [];
  for (const [at, handler] of source.mapping.handlers.entries()) {
    const filter = { manifest, path: [...path, "mapping", "handlers", at, "filter"], abi };
    handlers.push(await readHandler(handler, context.nextHandlerKey++, filter));
  }
  for (const [at, handler] of handlers.entries()) {
    if (abi) readAt(manifest, [...path, "mapping", "handlers", at], () => checkEventVersions(handler, handlers, abi));
  }
  return {
    ...(address && { address }),
    ...(abiName && { abiName }),
    assets: Object.fromEntries(assets),
    mappingFile: fileAt(manifest, [...path, "mapping", "file"]),
    handlers,
    ...(source.endBlock !== undefined && { endBlock: source.endBlock }),
  };
}

function findAsset(wanted: string, names: string[], manifest: Manifest, path: Path): string {
  const name = names.includes(wanted) ? wanted : names.find((other) => folded(other) === folded(wanted));
  const fix = names.length > 0 ? choices(wanted, names) : `Add: assets: { ${wanted}: { file: ./abis/${wanted}.json } }`;
  return name ?? refuseAt(manifest, path, `The source has no asset "${wanted}". ${fix}`);
}

async function readHandler(handler: CheckedHandler, key: number, context: FilterContext): Promise<Handler> {
  const { manifest, path } = context;
  const base = { key, name: handler.handler };
  const hasFilter = handler.filter !== undefined;
  switch (handler.kind) {
    case "ethereum/LogHandler":
      return { ...base, kind: "log", ...(hasFilter ? readTopics(context) : { topics: [] }) };
    case "ethereum/TransactionHandler":
      return { ...base, kind: "transaction", ...(hasFilter && { filter: readTransactionFilter(context) }) };
    case "ethereum/BlockHandler": {
      const { modulo, timestamp } = hasFilter ? check(filterShapes[handler.kind], manifest, path) : {};
      if (timestamp) await checkCron(timestamp, manifest, [...path, "timestamp"]);
      return { ...base, kind: "block", ...(modulo && { modulo }), ...(timestamp && { cron: timestamp }) };
    }
  }
}

function readTransactionFilter(context: FilterContext): TransactionHandler["filter"] {
  const shape = filterShapes["ethereum/TransactionHandler"];
  const { type, function: called, ...parties } = check(shape, context.manifest, context.path);
  return {
    ...parties,
    ...(type !== undefined && { type: toQuantity(type) }),
    ...(called !== undefined && { inputPrefix: inputPrefixOf(called, context) }),
  };
}

function inputPrefixOf(called: string | null, { manifest, path, abi }: FilterContext): string | null {
  if (called === null || called.toLowerCase() === "0x") return null;
  if (/^0x[\da-f]+$/i.test(called)) return called.toLowerCase();
  const { text } = readAt(manifest, [...path, "function"], () => readSignature(called, "function", abi));
  return hashSignature(text).slice(0, "0x12345678".length);
}

export async function checkCron(expression: string, manifest: Manifest, path: Path): Promise<void> {
  const { Cron, CronPattern } = await import("croner");
  try {
    new CronPattern(expression);
    if (!new Cron(expression, { timezone: "UTC" }).nextRun()) throw new Error("that time never comes");
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, "");
    refuseAt(manifest, path, `This is not a cron expression: ${cause}. Write five fields, such as "*/5 * * * *".`);
  }
}
