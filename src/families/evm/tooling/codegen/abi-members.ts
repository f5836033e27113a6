// The contracts of a project, with the names that their events and functions get in generated code.

import { parse } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Abi, AbiEvent, AbiFunction } from "viem";
import { ChainloomError } from "../../../../common/errors.js";
import { assetsOf, sourcesOf } from "../../../../project/manifest.js";
import { capitalise, createFileNamer, createNamer, identifier } from "../../../../tooling/codegen/syntax.js";
import { choosesVersion, eventsByTopic, isVersion, versionOf } from "../../manifest/event-versions.js";
import { hashSignature, signatureOf } from "../../manifest/signatures.js";
import type { EvmAsset, EvmManifest } from "../../manifest/types.js";

export interface AbiMember<Item> {
  item: Item;
  signature: string;
  overloaded: boolean;
  /** What its type names begin with: `Transfer`, or for an overload `Transfer_address_uint256_`. */
  stem: string;
  /** One of several events that have this signature, and differ in what is indexed. */
  isVersion?: boolean;
}

export interface GeneratedContract {
  name: string;
  /** Its module in `abi-interfaces`, and in `contracts`. */
  files: { interfaces: string; contract: string };
  abi: Abi;
  /** One for each signature: the first version in `abi`. */
  events: AbiMember<AbiEvent>[];
  /** Every version of the events that have several. */
  eventVersions: AbiMember<AbiEvent>[];
  functions: AbiMember<AbiFunction>[];
}

/** `added` is an ABI that is about to join the project. */
export function findContracts(
  chains: EvmManifest[],
  added: EvmAsset[] = [],
): { contracts: GeneratedContract[]; warnings: string[] } {
  const byName = new Map<string, EvmAsset>();
  const warnings = new Set<string>();
  for (const asset of [...assetsOf(chains), ...added]) {
    const name = contractNameOf(asset.file);
    const earlier = byName.get(name);
    if (earlier && earlier.file !== asset.file && !isDeepStrictEqual(earlier.abi, asset.abi)) {
      warnings.add(
        `${earlier.file} and ${asset.file} both give the name ${name}, which now stands for the second. Rename one to have the types of both.`,
      );
    }
    byName.set(name, asset);
  }
  const nameInterfaces = createFileNamer();
  const nameContract = createFileNamer("common", "index", "factories");
  const contracts = [...byName].map(([name, asset]): GeneratedContract => {
    const files = { interfaces: nameInterfaces(name), contract: nameContract(name) };
    if (files.interfaces !== name) {
      warnings.add(
        `The types of ${asset.file} are in abi-interfaces/${files.interfaces}, since macOS or Windows could not have ${name}.ts there.`,
      );
    }
    const abi = withChosenVersionsFirst(asset, chains);
    const events = membersOf(abi.filter((item) => item.type === "event"));
    const functions = membersOf(abi.filter((item) => item.type === "function"));
    return { name, files, abi, events, eventVersions: events.flatMap((event) => versionsOf(event, abi)), functions };
  });
  return { contracts, warnings: [...warnings] };
}

/** Both the plain type names and ethers go by an event's first version, so that must be the one that filters name. */
function withChosenVersionsFirst({ file, abi }: EvmAsset, chains: EvmManifest[]): Abi {
  const chosen = sourcesOf(chains)
    .filter(({ assets, abiName = "" }) => assets[abiName]?.file === file)
    .flatMap(({ handlers }) => handlers.filter(choosesVersion))
    .flatMap(
      ({ topics, version }) =>
        eventsByTopic(abi)
          .get(String(topics[0]))
          ?.find((event) => isVersion(event, version)) ?? [],
    );
  return [...new Set([...chosen, ...abi])];
}

/** The version that indexes its first and third parameters is `Transfer_indexed_0_2_`. */
function versionsOf(event: AbiMember<AbiEvent>, abi: Abi): AbiMember<AbiEvent>[] {
  const versions = eventsByTopic(abi).get(hashSignature(event.signature)) ?? [];
  if (versions.length < 2) return [];
  return versions.map((item) => ({
    ...event,
    item,
    stem: `${[event.stem, "indexed", ...versionOf(item)].join("_")}_`,
    isVersion: true,
  }));
}

/** The name by which an ethers contract has the function. */
export function keyOf({ item, signature, overloaded }: AbiMember<AbiFunction>): string {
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

function membersOf<Item extends AbiEvent | AbiFunction>(items: Item[]): AbiMember<Item>[] {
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
