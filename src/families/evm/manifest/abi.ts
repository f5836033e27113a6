// Reads an ABI file: a plain list, a compiler's artifact, or an explorer's answer.

import type { Abi, AbiParameter } from "viem";
import { ChainloomError, messageOf } from "../../../common/errors.js";
import { isTable, MAX_DEPTH, type ManifestTable, valueAt } from "../../../project/reading/data.js";
import { placeInText, readText, shownPath } from "../../../project/text-file.js";
import { canonicalType } from "./signatures.js";

const ENTRY_TYPES = ["function", "event", "error", "constructor", "fallback", "receive"];
const ABI_PATHS = [["abi"], ["output", "abi"], ["compilerOutput", "abi"], ["result"]];

type Refuse = (problem: string) => never;

/** `namedAt` is the place that refers to the file, for messages. */
export async function readAbi(file: string, namedAt?: string): Promise<Abi> {
  const refuse: Refuse = (problem) => {
    throw new ChainloomError("bad-abi", `${shownPath(file)}: ${problem}`);
  };
  const content = parseJson(readText(file, "ABI", namedAt), file);
  const found = ABI_PATHS.map((path) => valueAt(content, ...path)).find(Boolean) ?? content;
  const entries = typeof found === "string" && found.startsWith("[") ? parseJson(found, file) : found;
  if (!Array.isArray(entries)) {
    return refuse(
      'This is not an ABI. Expected a JSON list of events and functions, or an artifact with an "abi" key.',
    );
  }
  const signatures = entries.length > 0 && entries.every((entry) => typeof entry === "string");
  const items: unknown[] = signatures ? await parseSignatures(entries, refuse) : entries;
  return items.map((item, at) => {
    const name = valueAt(item, "name");
    return readEntry(item, (problem) => refuse(`entry ${at + 1}${isIdentifier(name) ? ` (${name})` : ""}: ${problem}`));
  });
}

function parseJson(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const cause = messageOf(error).replace(/\s+/g, " ");
    const place = placeInText(file, text, offsetOfMistake(messageOf(error), text));
    const problem = `The ABI is not valid JSON: ${cause.replace(/ in JSON at position.*|, (\.{3})?".*/, "")}.`;
    throw new ChainloomError("bad-abi", `${place}: ${problem} Correct it, or export it again from the compiler.`);
  }
}

/** V8 gives either the position, or an excerpt that begins ten characters before it. */
function offsetOfMistake(message: string, text: string): number {
  const [, position, excerpt] = /at position (\d+)|, \.{3}"(.*)"(?:\.{3})? is not valid JSON$/s.exec(message) ?? [];
  if (excerpt) return text.indexOf(excerpt) + 10;
  return position ? Number(position) : message.includes("end of JSON") ? text.length : 0;
}

async function parseSignatures(signatures: string[], refuse: Refuse): Promise<unknown[]> {
  const { parseAbi } = await import("viem/utils");
  try {
    return [...parseAbi(signatures)];
  } catch (error) {
    const cause = messageOf(error)
      .replace(/\s+/g, " ")
      .replace(/ (Docs|Version):.*/, "");
    return refuse(
      `${cause} Write each like this: "event Transfer(address indexed from, address indexed to, uint256 value)"`,
    );
  }
}

/** Fills in what old compilers left out, so that no reader has to. */
function readEntry(item: unknown, refuse: Refuse): Abi[number] {
  if (!isTable(item)) refuse('Expected an object with "type", "name" and "inputs".');
  const type = String(item.type ?? "function").toLowerCase();
  if (!ENTRY_TYPES.includes(type)) refuse(`"${type}" is no kind of entry. Use one of: ${ENTRY_TYPES.join(", ")}.`);
  const entry: ManifestTable = { ...item, type };
  if (type === "fallback" || type === "receive") return entry as Abi[number];
  if (type !== "constructor" && !isIdentifier(item.name)) refuse(`The ${type} needs a name, as Solidity writes it.`);
  entry.inputs = readParameters(item.inputs ?? [], refuse);
  if (type === "function") {
    entry.outputs = readParameters(item.outputs ?? [], refuse);
    entry.stateMutability ??= item.constant ? "view" : item.payable ? "payable" : "nonpayable";
  }
  return entry as Abi[number];
}

function isIdentifier(name: unknown): boolean {
  return typeof name === "string" && /^[A-Za-z_$][\w$]*$/.test(name);
}

function readParameters(parameters: unknown, refuse: Refuse, depth = 0): AbiParameter[] {
  if (!Array.isArray(parameters)) refuse('"inputs", "outputs" and the "components" of a tuple must be lists.');
  if (depth > MAX_DEPTH) refuse(`Tuples are nested over ${MAX_DEPTH} levels deep.`);
  return parameters.map((parameter: unknown) => {
    if (!isTable(parameter) || typeof parameter.type !== "string") refuse('A parameter has no "type". Add it.');
    if (parameter.name && !isIdentifier(parameter.name)) {
      refuse(`${JSON.stringify(parameter.name)} is not a parameter's name, as Solidity writes it. Correct it.`);
    }
    if (typeof (parameter.indexed ?? false) !== "boolean") refuse('"indexed" must be true or false, without quotes.');
    const [, base, suffix] = /^([^[]*)((?:\[\d*\])*)$/.exec(parameter.type.trim().toLowerCase()) ?? [];
    if (base === "tuple") {
      return { ...parameter, type: base + suffix, components: readParameters(parameter.components, refuse, depth + 1) };
    }
    // A library's ABI gives enums and contracts by name.
    const named = { enum: "uint8", contract: "address" }[String(parameter.internalType).split(" ")[0]];
    const type = base === undefined ? undefined : (canonicalType(base) ?? named);
    if (!type) refuse(`"${parameter.type}" is not a Solidity type. Use one like address, uint256 or bytes32.`);
    return { ...parameter, type: type + suffix };
  });
}
