// A bundle is published, so neither its code nor its source map may hold a path of the machine that built it.

import { dirname, relative, resolve, sep } from "node:path";
import type { OutputFile } from "esbuild";
import { CHAINLOOM_FOLDER } from "./packages.js";

/** A package outside the project is named as if it were installed in it. */
export function portableName(root: string, input: string): string {
  const packages = input.indexOf("node_modules/");
  if (packages >= 0) return input.slice(packages);
  const inChainloom = between(CHAINLOOM_FOLDER, resolve(root, input));
  return inChainloom.startsWith("dist/") ? `node_modules/chainloom/${inChainloom}` : input;
}

/** esbuild names each input on a line of its own, so the source map still holds for the code around it. */
export function portableCode(root: string, code: OutputFile, inputs: string[]): string {
  const names = new Map(inputs.map((input) => [input, portableName(root, input)]));
  return code.text.replace(/(?<=^\/\/ ).+$|(?<=^ {2}(?:async )?").+(?="\()/gm, (input) => names.get(input) ?? input);
}

export function inlineMap(root: string, file: OutputFile): string {
  const folder = dirname(file.path);
  const map: { sources: string[] } = JSON.parse(file.text);
  map.sources = map.sources.map((source) => {
    const input = between(root, resolve(folder, decodeURI(source)));
    return between(folder, resolve(root, portableName(root, input)));
  });
  return `//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}\n`;
}

function between(from: string, to: string): string {
  return relative(from, to).split(sep).join("/");
}
