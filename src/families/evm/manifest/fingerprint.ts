// A source's filters, and what its ABI makes of the logs and calls that they select. The rest of the ABI may change.

import type { Abi, AbiParameter } from "viem";
import type { SourceFingerprint } from "../../../chain/manifest.js";
import { choosesVersion } from "./event-versions.js";
import { namedValues, SELECTOR_END } from "./matching.js";
import { componentsOf, hashSignature, signatureOf } from "./signatures.js";
import type { EvmHandler, EvmSource } from "./types.js";

interface Entry {
  type: "event" | "function";
  /** An event's first topic, or a function's selector. */
  hash: string;
  text: string;
}

const entriesByAbi = new WeakMap<Abi, Entry[]>();

export function fingerprint(source: EvmSource): SourceFingerprint {
  const versions = source.handlers
    .filter(choosesVersion)
    .map(({ name, version }) => `${name} takes the version that indexes parameters [${version}]`);
  return {
    address: namedValues(source.address)?.join(" or "),
    handlers: source.handlers.map(
      ({ key: _, name, kind, ...filter }) => `${name} (${kind} ${JSON.stringify({ ...filter, version: undefined })})`,
    ),
    decoding: describeDecoding(source),
    ...(versions.length > 0 && { versions }),
    ...(source.wholeBlock && { wholeBlock: true }),
  };
}

/** A line for each event or function that a handler can get, whatever the order and layout of the ABI's file. */
function describeDecoding({ abiName, assets, handlers }: EvmSource): string[] {
  const entries = abiName === undefined ? [] : entriesOf(assets[abiName].abi);
  const lines = handlers.flatMap((handler) =>
    entries.filter((entry) => selects(handler, entry)).map(({ text }) => `${handler.name} gets ${text}`),
  );
  return [...new Set(lines)].sort();
}

function selects(handler: EvmHandler, { type, hash }: Entry): boolean {
  if (handler.kind === "log") {
    // An anonymous event's declaration is part of its filter.
    return type === "event" && !handler.anonymous && (namedValues(handler.topics[0])?.includes(hash) ?? true);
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
