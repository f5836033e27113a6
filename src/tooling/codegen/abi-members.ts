// The contracts of a project, with the names that their events and functions get in generated code.

import { parse } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Abi, AbiEvent, AbiFunction } from "viem";
import { ChainloomError } from "../../common/errors.js";
import { type Asset, assetsOf, type Project } from "../../project/manifest.js";
import { signatureOf } from "../../project/signatures.js";
import { capitalise, createNamer, identifier } from "./syntax.js";

export interface Member<Item> {
  item: Item;
  signature: string;
  overloaded: boolean;
  /** What its type names begin with: `Transfer`, or for an overload `Transfer_address_uint256_`. */
  stem: string;
}

export interface Contract {
  name: string;
  abi: Abi;
  events: Member<AbiEvent>[];
  functions: Member<AbiFunction>[];
}

export function findContracts({ chains }: Project): { contracts: Contract[]; warnings: string[] } {
  const byName = new Map<string, Asset>();
  const warnings = new Set<string>();
  for (const asset of assetsOf(chains)) {
    const name = contractNameOf(asset.file);
    const earlier = byName.get(name);
    if (earlier && earlier.file !== asset.file && !isDeepStrictEqual(earlier.abi, asset.abi)) {
      warnings.add(
        `${earlier.file} and ${asset.file} both give the name ${name}, which now stands for the second. Rename one to have the types of both.`,
      );
    }
    byName.set(name, asset);
  }
  return { contracts: [...byName.values()].map(describeContract), warnings: [...warnings] };
}

/** The name by which an ethers contract has the function. */
export function keyOf({ item, signature, overloaded }: Member<AbiFunction>): string {
  return overloaded ? signature : item.name;
}

/** `erc20.abi.json` gives `Erc20Abi`. */
export function contractNameOf(file: string): string {
  const name = parse(file)
    .name.replace(/[\s.]+/g, "-")
    .replace(/-+([a-z]?)/g, (_, letter: string) => letter.toUpperCase())
    .replace(/^\d+/, "");
  if (name) return identifier(capitalise(name));
  throw new ChainloomError("bad-abi", `The types of ${file} are named after the file. Put a letter in its name.`);
}

export function describeContract({ file, abi }: Asset): Contract {
  return {
    name: contractNameOf(file),
    abi,
    events: membersOf(abi.filter((item) => item.type === "event")),
    functions: membersOf(abi.filter((item) => item.type === "function")),
  };
}

function membersOf<Item extends AbiEvent | AbiFunction>(items: Item[]): Member<Item>[] {
  const bySignature = new Map<string, Item>();
  const counts = new Map<string, number>();
  for (const item of items) {
    const signature = signatureOf(item);
    if (bySignature.has(signature)) continue;
    bySignature.set(signature, item);
    counts.set(item.name, (counts.get(item.name) ?? 0) + 1);
  }
  const nameStem = createNamer();
  return [...bySignature].map(([signature, item]) => {
    const overloaded = counts.get(item.name) !== 1;
    const types = item.inputs.map((input) => input.type.replaceAll("[]", "_arr")).join("_");
    return {
      item,
      signature,
      overloaded,
      stem: nameStem(capitalise(overloaded ? `${item.name}_${types}_` : item.name)),
    };
  });
}
