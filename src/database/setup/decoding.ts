// What an ABI makes of the logs and calls that a source's handlers get. The rest of the ABI is free to change.

import type { Abi, AbiParameter } from "viem";
import type { DataSource, Handler, Template } from "../../project/manifest.js";
import { componentsOf, hashSignature, signatureOf } from "../../project/signatures.js";

interface Entry {
  type: "event" | "function";
  /** An event's first topic, or a function's selector. */
  hash: string;
  text: string;
}

const SELECTOR_END = 10;
const entriesByAbi = new WeakMap<Abi, Entry[]>();

/** A line for each event or function that a handler can get, whatever the order and layout of the ABI's file. */
export function describeDecoding({ abiName, assets, handlers }: DataSource | Template): string[] {
  const entries = abiName === undefined ? [] : entriesOf(assets[abiName].abi);
  const lines = handlers.flatMap((handler) =>
    entries.filter((entry) => selects(handler, entry)).map(({ text }) => `${handler.name} gets ${text}`),
  );
  return [...new Set(lines)].sort();
}

function selects(handler: Handler, { type, hash }: Entry): boolean {
  if (handler.kind === "log") {
    const [first] = handler.topics;
    return type === "event" && (!first || first === "!null" || first === hash);
  }
  if (handler.kind === "block" || type === "event") return false;
  const { inputPrefix = "" } = handler.filter ?? {};
  return inputPrefix !== null && hash.startsWith(inputPrefix.slice(0, SELECTOR_END));
}

function entriesOf(abi: Abi): Entry[] {
  const entries = entriesByAbi.get(abi) ?? abi.flatMap(toEntry);
  entriesByAbi.set(abi, entries);
  return entries;
}

function toEntry(item: Abi[number]): Entry[] {
  if (item.type !== "function" && (item.type !== "event" || item.anonymous)) return [];
  const hash = hashSignature(signatureOf(item));
  const text = `${item.name}${listText(item.inputs)}`;
  return [{ type: item.type, hash: item.type === "event" ? hash : hash.slice(0, SELECTOR_END), text }];
}

function listText(parameters: readonly AbiParameter[]): string {
  return `(${parameters.map(parameterText).join(", ")})`;
}

function parameterText(parameter: AbiParameter): string {
  const type = parameter.type.replace(/^tuple/, () => listText(componentsOf(parameter)));
  return [type, "indexed" in parameter && parameter.indexed && "indexed", parameter.name].filter(Boolean).join(" ");
}
