// Data sources and templates, with every filter turned into hex.

import type { WrittenHandler, WrittenSource } from "../../../chain/manifest.js";
import { check } from "../../../project/checking/check.js";
import { readBlockFilter } from "../../../project/checking/schedule.js";
import { type Manifest, type Path, refuseAt } from "../../../project/reading/data.js";
import { choices, folded } from "../../../project/spelling.js";
import { readTraceFilter, readTransactionFilter } from "./call-filters.js";
import { oneOrSorted } from "./matching.js";
import { filterShapes, type SourceKeys } from "./shape.js";
import { checkEventVersions, type FilterContext, readAt, readTopics } from "./topics.js";
import type { EvmHandler, EvmSource } from "./types.js";

export async function readSource(written: WrittenSource<EvmSource, SourceKeys>): Promise<EvmSource> {
  const { manifest, path, keys, common } = written;
  const address = readAddresses(written);
  const wanted = keys.options?.abi;
  const abiName = wanted && findAsset(wanted, Object.keys(common.assets), manifest, [...path, "options", "abi"]);
  const abi = abiName ? common.assets[abiName].abi : undefined;
  const handlers: EvmHandler[] = [];
  for (const handler of written.handlers) {
    handlers.push(await readHandler(handler, { manifest, path: [...handler.path, "filter"], abi }, address));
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
  address: EvmSource["address"],
): Promise<EvmHandler> {
  const { manifest, path } = context;
  switch (kind) {
    case "ethereum/LogHandler":
      return { key, name, kind: "log", ...(hasFilter ? readTopics(context) : { topics: [] }) };
    case "ethereum/TransactionHandler":
      return { key, name, kind: "transaction", ...(hasFilter && { filter: readTransactionFilter(context) }) };
    case "ethereum/TraceHandler":
      return { key, name, kind: "trace", filter: readTraceFilter(context, hasFilter, address) };
    default: {
      const filter = hasFilter ? check(filterShapes["ethereum/BlockHandler"], manifest, path) : {};
      return { key, name, ...(await readBlockFilter(filter, manifest, path)) };
    }
  }
}
