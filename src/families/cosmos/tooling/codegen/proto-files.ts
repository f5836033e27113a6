// The .proto files that get interfaces: the stock ones of the Cosmos SDK, IBC and CosmWasm, and the project's over them.

import { createRequire } from "node:module";
import { dirname, join, relative, sep } from "node:path";
import { messageOf } from "../../../../common/errors.js";
import { readText, shownPath } from "../../../../project/text-file.js";
import { filesUnder } from "../../../../tooling/output.js";
import { type ProtoFile, parseProto } from "../../manifest/protobuf.js";

const STOCK = ["confio", "cosmos", "cosmos_proto", "cosmwasm", "google", "ibc", "tendermint"];
/** As in SubQuery. These hold only options and queries. */
const LEFT_OUT = /^(amino|gogoproto)\/|(^|\/)query$/;

/** The path by which a file under `folder` is imported, without its extension. */
export function protoPathOf(file: string, folder: string): string {
  return relative(folder, file)
    .split(sep)
    .join("/")
    .replace(/\.proto$/, "");
}

export function readProtoFiles(ownFolders: string[], warnings: string[]): Map<string, ProtoFile> {
  const require = createRequire(import.meta.url);
  const places = new Map<string, string>();
  function list(folder: string, prefix: string): void {
    for (const file of filesUnder(folder).filter((each) => each.endsWith(".proto"))) {
      places.set(prefix + protoPathOf(file, folder), file);
    }
  }
  for (const name of STOCK) list(dirname(require.resolve(`@protobufs/${name}/package.json`)), `${name}/`);
  for (const folder of ownFolders) list(folder, "");

  const files = new Map<string, ProtoFile>();
  for (const [path, file] of places) {
    if (LEFT_OUT.test(path) || path.includes("node_modules/")) continue;
    try {
      files.set(path, parseProto(readText(file, "source file"), { keepCase: true, alternateCommentMode: true }));
    } catch (error) {
      warnings.push(`${shownPath(file)} gets no types: ${messageOf(error)}.`);
    }
  }
  return files;
}

export function protoFolderOf({ root }: { root: string }): string {
  return join(root, "proto");
}
