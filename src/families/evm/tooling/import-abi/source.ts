// The imported contract's data source, added to a manifest in the manifest's own language.

import { dirname } from "node:path";
import { type Manifest, valueAt } from "../../../../project/reading/data.js";
import { isScript } from "../../../../project/reading/files.js";
import { block, indent, quote } from "../../../../tooling/codegen/syntax.js";
import { type Changes, pathFrom } from "../../../../tooling/editing/changes.js";
import { appendToArray } from "../../../../tooling/editing/script-text.js";
import { appendItem } from "../../../../tooling/editing/yaml-text.js";
import { filterSignature, type Imported } from "./code.js";

export interface NewSource {
  abiName: string;
  abiFile: string;
  mappingFile: string;
  address?: string;
  startBlock: number;
  members: Imported[];
}

export function addSource({ file, data }: Manifest, source: NewSource, changes: Changes): void {
  const text = changes.read(file);
  const placed = {
    ...source,
    abiFile: pathFrom(dirname(file), source.abiFile),
    mappingFile: pathFrom(dirname(file), source.mappingFile),
  };
  const current = (valueAt(data, "dataSources") ?? []) as unknown[];
  changes.write(
    file,
    isScript(file)
      ? appendToArray(text, file, "dataSources", asCode(placed, text))
      : appendItem({ file, text }, ["dataSources"], asData(placed), current),
  );
}

function handlerOf({ member, handler }: Imported): {
  kind: string;
  handler: string;
  filter: object;
} {
  const signature = filterSignature(member);
  return member.item.type === "event"
    ? { kind: "ethereum/LogHandler", handler, filter: { topics: [signature] } }
    : { kind: "ethereum/TransactionHandler", handler, filter: { function: signature, success: true } };
}

function asData({ abiName, abiFile, mappingFile, address, startBlock, members }: NewSource): object {
  return {
    kind: "ethereum/Runtime",
    startBlock,
    options: { abi: abiName, ...(address && { address }) },
    assets: { [abiName]: { file: abiFile } },
    mapping: { file: mappingFile, handlers: members.map(handlerOf) },
  };
}

/** With SubQuery's enums where the script imports them, since its types accept nothing else. */
function asCode({ abiName, abiFile, mappingFile, address, startBlock, members }: NewSource, script: string): string {
  const kindCode = (kind: string, type: string, name: string): string =>
    script.includes(type) ? `${type}.${name}` : quote(kind);
  const handlers = members.flatMap((member) => {
    const { kind, handler } = handlerOf(member);
    const { item } = member.member;
    const signature = filterSignature(member.member);
    const [name, filter] =
      item.type === "event"
        ? ["Event", `topics: [${quote(signature)}]`]
        : ["Call", `function: ${quote(signature)}, success: true`];
    const lines = [
      `kind: ${kindCode(kind, "EthereumHandlerKind", name)},`,
      `handler: ${quote(handler)},`,
      `filter: { ${filter} },`,
    ];
    return ["{", ...indent(lines), "},"];
  });
  const lines = [
    `kind: ${kindCode("ethereum/Runtime", "EthereumDatasourceKind", "Runtime")},`,
    `startBlock: ${startBlock},`,
    `options: { abi: ${quote(abiName)}${address ? `, address: ${quote(address)}` : ""} },`,
    `assets: new Map([[${quote(abiName)}, { file: ${quote(abiFile)} }]]),`,
    ...block("mapping:", [`file: ${quote(mappingFile)},`, "handlers: [", ...indent(handlers), "],"], "},"),
  ];
  return ["{", ...indent(lines), "}"].join("\n");
}
