import { existsSync } from "node:fs";
import type { FamilyCodegen, Modules } from "../../../../chain/tooling.js";
import { ChainloomError, messageOf } from "../../../../common/errors.js";
import { sourcesOf } from "../../../../project/manifest.js";
import { readText, shownPath } from "../../../../project/text-file.js";
import { block, capitalise, identifier, quote } from "../../../../tooling/codegen/syntax.js";
import type { ProtoFile } from "../../manifest/protobuf.js";
import type { CosmosManifest } from "../../manifest/types.js";
import { contractModules, contractSchemaOf } from "./cosmwasm.js";
import { protoFolderOf, protoPathOf, readProtoFiles } from "./proto-files.js";
import { protoInterfaces } from "./proto-interfaces.js";

export const generate: FamilyCodegen<CosmosManifest>["generate"] = async (chains) => {
  const modules: Modules = {};
  const warnings: string[] = [];
  if (chains.some((chain) => chain.network?.chainTypes.length || existsSync(protoFolderOf(chain)))) {
    const files = readProtoFiles([...new Set(chains.map(protoFolderOf))], warnings);
    Object.assign(modules, protoInterfaces(files), { "CosmosMessageTypes.ts": messageTypes(chains, files, warnings) });
  }
  const assets = new Map(sourcesOf(chains).flatMap((source) => Object.entries(source.assets)));
  let contracts = 0;
  for (const [name, { file }] of assets) {
    const schema = contractSchemaOf(readJson(file));
    if (schema) Object.assign(modules, contractModules(name, schema));
    else
      warnings.push(`The asset ${name} gets no types: ${shownPath(file)} is not a schema that "cargo schema" wrote.`);
    if (schema) contracts++;
  }
  return { modules, contracts, warnings };
};

function readJson(file: string): unknown {
  const text = readText(file, "source file");
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new ChainloomError(
      "bad-file",
      `${shownPath(file)} is not JSON (${messageOf(error)}). Name the contract's schema.`,
    );
  }
}

/** A namespace for each listed file, named after its path, with the handler's argument for each listed message. */
function messageTypes(chains: CosmosManifest[], files: Map<string, ProtoFile>, warnings: string[]): string[] {
  const listed = new Map<string, Set<string>>();
  for (const chain of chains) {
    for (const { file, messages } of chain.network?.chainTypes ?? []) {
      const path = protoPathOf(file, protoFolderOf(chain));
      if (path.startsWith("../")) warnings.push(`${shownPath(file)} gets no types. Move it under proto/ to have them.`);
      const declared = files.get(path)?.declared.map(({ name }) => name) ?? [];
      const wanted = messages.filter((name) => name.startsWith("Msg") && declared.includes(name));
      if (wanted.length > 0) listed.set(path, new Set([...(listed.get(path) ?? []), ...wanted]));
    }
  }
  const namespaces = [...listed].flatMap(([path, names]) => {
    const inner = (name: string): string => `import(${quote(`./proto-interfaces/${path}`)}).${name}`;
    return block(
      `export namespace ${path.split(/[/.]/).map(identifier).join(".")}`,
      [...names].map((name) => `export type ${capitalise(name)}Message = CosmosMessage<${inner(name)}>;`),
    );
  });
  return namespaces.length > 0
    ? ['import type { CosmosMessage } from "@subql/types-cosmos";', "", ...namespaces]
    : ["export {};"];
}
