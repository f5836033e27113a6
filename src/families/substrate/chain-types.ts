// `network.chaintypes`: the types, hashers and RPC methods that a chain's metadata does not describe.

import type { RegisteredTypes } from "@polkadot/types/types";
import { ChainloomError } from "../../common/errors.js";
import { Bundle } from "../../mapping/bundle.js";
import { isTable } from "../../project/reading/data.js";
import { parseYaml } from "../../project/reading/yaml.js";
import { readText, shownPath } from "../../project/text-file.js";
import type { SubstrateManifest } from "./manifest/types.js";
import { crypto } from "./polkadot.js";

const KEYS = ["types", "typesAlias", "typesBundle", "typesChain", "typesSpec", "hasher"];

function readFile(file: string): unknown {
  // A deployment's files have lost their extensions.
  const isScript =
    /\.c?js$/i.test(file) || /\bmodule\.exports\b|\bexports(\.\w+ ?=|, ?["'])/.test(readText(file, "bundle"));
  if (!isScript) return parseYaml(readText(file, "manifest"), file);
  const exports = new Bundle(file, {}).evaluate();
  return exports.default ?? exports;
}

export function loadChainTypes({ network }: SubstrateManifest): RegisteredTypes {
  const file = network?.chainTypesFile;
  if (!file) return {};
  const refusal = (problem: string): ChainloomError =>
    new ChainloomError("bad-chain-types", `The chain types in ${shownPath(file)} ${problem}`);
  const given = readFile(file);
  if (!isTable(given) || (Object.keys(given).length > 0 && !KEYS.some((key) => key in given))) {
    throw refusal(`have none of the keys ${KEYS.join(", ")}. Put type definitions under "types".`);
  }
  const { spec, chain } = Object(given.typesBundle);
  for (const section of [given, ...Object.values({ ...spec }), ...Object.values({ ...chain })].filter(isTable)) {
    if (typeof section.hasher !== "string") continue;
    const hasher: unknown = Reflect.get(crypto, section.hasher);
    if (typeof hasher !== "function") {
      throw refusal(
        `name the hasher "${section.hasher}". Name a function of @polkadot/util-crypto, such as keccakAsU8a.`,
      );
    }
    section.hasher = hasher;
  }
  return given;
}
