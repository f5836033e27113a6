// Data sources and templates, with every filter turned into hex.

import type { WrittenHandler, WrittenSource } from "../../../chain/manifest.js";
import { toQuantity } from "../../../common/quantity.js";
import { check } from "../../../project/checking/check.js";
import { readBlockFilter } from "../../../project/checking/schedule.js";
import { type Manifest, type Path, refuseAt } from "../../../project/reading/data.js";
import { choices, folded } from "../../../project/spelling.js";
import { oneOrSorted } from "./matching.js";
import { filterShapes, type SourceKeys } from "./shape.js";
import { hashSignature, readSignature } from "./signatures.js";
import { checkEventVersions, type FilterContext, readAt, readTopics } from "./topics.js";
import type { EvmHandler, EvmSource, TransactionHandler } from "./types.js";

export async function readSource(written: WrittenSource<EvmSource, SourceKeys>): Promise<EvmSource> {
  const { manifest, path, keys, common } = written;
  const address = readAddresses(written);
  const wanted = keys.options?.abi;
  const abiName = wanted && findAsset(wanted, Object.keys(common.assets), manifest, [...path, "options", "abi"]);
  const abi = abiName ? common.assets[abiName].abi : undefined;
  const handlers: EvmHandler[] = [];
  for (const handler of written.handlers) {
    handlers.push(await readHandler(handler, { manifest, path: [...handler.path, "filter"], abi }));
  }
  for (const [at, handler] of handlers.entries()) {
    if (abi) readAt(manifest, written.handlers[at].path, () => checkEventVersions(handler, handlers, abi));
  }
  const wholeBlock = path[0] === "templates" && keys.wholeBlock;
  return {
    ...(address && { address }),
    ...(abiName && { abiName }),
    ...(wholeBlock && { wholeBlock }),
    ...common,
    handlers,
  };
}

function readAddresses({ manifest, path, keys }: WrittenSource<EvmSource, SourceKeys>): EvmSource["address"] {
  const written = keys.options?.address;
  if (!Array.isArray(written)) return written;
  const place = [...path, "options", "address"];
  if (written.length === 0)
    refuseAt(manifest, place, "The list is empty. Add an address, or remove it to match every contract.");
  const address = oneOrSorted(written);
  if (path[0] !== "templates" || !Array.isArray(address)) return address;
  return refuseAt(manifest, place, "An instance of a template has one address. Create one for each, from a handler.");
}

function findAsset(wanted: string, names: string[], manifest: Manifest, path: Path): string {
  const name = names.includes(wanted) ? wanted : names.find((other) => folded(other) === folded(wanted));
  const fix = names.length > 0 ? choices(wanted, names) : `Add: assets: { ${wanted}: { file: ./abis/${wanted}.json } }`;
  return name ?? refuseAt(manifest, path, `The source has no asset "${wanted}". ${fix}`);
}

async function readHandler(
  { key, name, kind, hasFilter }: WrittenHandler,
  context: FilterContext,
): Promise<EvmHandler> {
  const { manifest, path } = context;
  switch (kind) {
    case "ethereum/LogHandler":
      return { key, name, kind: "log", ...(hasFilter ? readTopics(context) : { topics: [] }) };
    case "ethereum/TransactionHandler":
      return { key, name, kind: "transaction", ...(hasFilter && { filter: readTransactionFilter(context) }) };
    default: {
      const filter = hasFilter ? check(filterShapes["ethereum/BlockHandler"], manifest, path) : {};
      return { key, name, ...(await readBlockFilter(filter, manifest, path)) };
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
