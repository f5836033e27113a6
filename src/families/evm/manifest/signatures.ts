// Signatures of events and functions, from the way that people write them to the form that is hashed.

import type { Abi, AbiEvent, AbiParameter } from "viem";
import { keccak } from "../../../common/keccak.js";
import { typoFor } from "../../../project/spelling.js";

const ALIASES = new Map([
  ["uint", "uint256"],
  ["int", "int256"],
  ["byte", "bytes1"],
  ["fixed", "fixed128x18"],
  ["ufixed", "ufixed128x18"],
]);
const MODIFIERS = ["indexed", "payable", "memory", "calldata", "storage"];
const MAX_SIGNATURE_LENGTH = 10_000;
const MAX_DECIMALS = 80;

export class SignatureError extends Error {}

/** The ABI's name for an elementary type, or undefined if there is no such type. */
export function canonicalType(name: string): string | undefined {
  const type = ALIASES.get(name) ?? name;
  const [, family, size] = /^(u?int|bytes)([1-9]\d*)$/.exec(type) ?? [];
  if (family === "bytes") return Number(size) <= 32 ? type : undefined;
  if (family) return Number(size) % 8 === 0 && Number(size) <= 256 ? type : undefined;
  const [, bits, decimals] = /^u?fixed(\d+)x(\d+)$/.exec(type) ?? [];
  if (bits) return canonicalType(`int${bits}`) && Number(decimals) <= MAX_DECIMALS ? type : undefined;
  return /^(address|bool|string|bytes|function)$/.test(type) ? type : undefined;
}

export function componentsOf(parameter: AbiParameter): readonly AbiParameter[] {
  return "components" in parameter && parameter.type.startsWith("tuple") ? parameter.components : [];
}

/** A topic holds only the hash of a value that may not fit in it. */
export function isLoggedAsHash({ type, indexed }: { type: string; indexed?: boolean }): boolean {
  return indexed === true && /^(string|bytes|tuple)$|[\])]$/.test(type);
}

function typeText(parameter: AbiParameter): string {
  return parameter.type.replace(/^tuple/, () => `(${componentsOf(parameter).map(typeText).join(",")})`);
}

/** Such as `Transfer(address,address,uint256)`. */
export function signatureOf({ name, inputs }: { name: string; inputs: readonly AbiParameter[] }): string {
  return `${name}(${inputs.map(typeText).join(",")})`;
}

/** Such as `Paid(address indexed payer, uint256 amount)`, which tells an event from its other versions. */
export function declarationOf({ name, inputs }: AbiEvent): string {
  const parameters = inputs.map(
    (input, at) => `${typeText(input)}${input.indexed ? " indexed" : ""} ${input.name || `arg${at}`}`,
  );
  return `${name}(${parameters.join(", ")})`;
}

export function hashSignature(signature: string): string {
  return `0x${Buffer.from(keccak(signature)).toString("hex")}`;
}

interface WrittenParameter {
  type: string;
  indexed: boolean;
  name?: string;
}

export interface ReadSignature {
  /** The form that is hashed. */
  text: string;
  /** As they were written: none, for a name alone. */
  inputs: WrittenParameter[];
  anonymous?: boolean;
}

/** Reads a filter's signature. Given an ABI, it must be in there, and a name alone will do. */
export function readSignature(written: string, kind: "event" | "function", abi?: Abi): ReadSignature {
  const entries = abi?.flatMap((entry) => (entry.type === kind ? [entry] : [])) ?? [];
  const tokens = written.length > MAX_SIGNATURE_LENGTH ? [] : (written.match(/[\w$.]+|\S/g) ?? []);
  if (tokens[0] === kind && tokens[1] !== "(") tokens.shift();
  const [name = "", ...rest] = tokens;
  const namesakes = entries.filter((entry) => entry.name === name);
  const known = [...new Set(namesakes.map(signatureOf))];
  if (abi && known.length === 0) {
    const names = [...new Set(entries.map((entry) => entry.name))];
    const meant = typoFor(name, names);
    const fix = meant
      ? `Did you mean "${meant}"?`
      : `Add it to the ABI, or use one of: ${names.slice(0, 20).join(", ")}.`;
    throw new SignatureError(`The source's ABI has no ${kind} "${name}". ${names.length > 0 ? fix : "Add it there."}`);
  }
  if (rest.length === 0 && known.length === 1) return { text: known[0], inputs: [] };
  if (rest.length === 0 && abi) throw new SignatureError(`"${name}" is overloaded. Use one of: ${known.join(", ")}.`);
  const inputs = readParameters(rest, namedTypes(namesakes.flatMap((entry) => entry.inputs)));
  const signature = signatureOf({ name, inputs });
  const anonymous = rest.includes("anonymous", rest.lastIndexOf(")"));
  if (!abi || known.includes(signature)) return { text: signature, inputs, anonymous };
  throw new SignatureError(`The source's ABI has no ${kind} ${signature}. It has ${known.join(" and ")}. Correct one.`);
}

/** Enums, structs, contracts and user-defined types, by their full and their short name. */
function namedTypes(parameters: readonly AbiParameter[], types = new Map<string, string>()): Map<string, string> {
  for (const parameter of parameters) {
    const name = parameter.internalType?.replace(/^(enum|struct|contract) |\[.*/g, "");
    const type = typeText(parameter).replace(/(\[\d*\])+$/, "");
    if (name) types.set(name, type).set(name.slice(name.lastIndexOf(".") + 1), type);
    namedTypes(componentsOf(parameter), types);
  }
  return types;
}

/** Reads a parenthesised list of parameters. A tuple's type is the list of its members' types. */
function readParameters(tokens: string[], named: Map<string, string>): WrittenParameter[] {
  let at = 0;
  const take = (token: string): boolean => tokens[at] === token && ++at > 0;
  const takeWord = (): string | undefined => (/^[\w$]/.test(tokens[at] ?? "") ? tokens[at++] : undefined);
  function fail(problem = "This is neither hex nor a signature."): never {
    throw new SignatureError(
      `${problem} Write a signature like this: Transfer(address from, address to, uint256 value)`,
    );
  }

  function readList(): WrittenParameter[] {
    if (!take("(")) fail();
    if (take(")")) return [];
    const parameters = [readParameter()];
    while (take(",")) parameters.push(readParameter());
    return take(")") ? parameters : fail();
  }

  function readParameter(): WrittenParameter {
    // Block explorers put these in front of the type.
    let indexed = /^(index_topic_\d|indexed)$/.test(tokens[at] ?? "");
    if (indexed || /^(enum|struct|contract)$/.test(tokens[at] ?? "")) at++;
    take("tuple");
    let type = tokens[at] === "(" ? signatureOf({ name: "", inputs: readList() }) : readNamedType(takeWord() ?? fail());
    take("payable");
    while (take("[")) {
      const length = takeWord() ?? "";
      type += /^\d*$/.test(length) && take("]") ? `[${length}]` : fail();
    }
    for (; MODIFIERS.includes(tokens[at]); at++) indexed ||= tokens[at] === "indexed";
    return { type, indexed, name: takeWord() };
  }

  function readNamedType(name: string): string {
    const type = canonicalType(name) ?? named.get(name) ?? canonicalType(name.toLowerCase());
    return type ?? fail(`"${name}" is neither a Solidity type nor an enum or struct of the source's ABI.`);
  }

  const list = readList();
  // What may follow in Solidity, such as "external returns (bool);", is no part of the signature.
  return /^([a-z;]|$)/.test(tokens[at] ?? "") ? list : fail();
}
