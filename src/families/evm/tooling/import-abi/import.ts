import { existsSync } from "node:fs";
import { dirname, join, parse, relative, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Abi } from "viem";
import { ChainloomError } from "../../../../common/errors.js";
import { checkChains, loadProject } from "../../../../project/load.js";
import { assetsOf, type ChainManifest } from "../../../../project/manifest.js";
import { readProjectFiles } from "../../../../project/reading/files.js";
import { choices } from "../../../../project/spelling.js";
import { findInFolder, shownPath } from "../../../../project/text-file.js";
import { mappingFolders } from "../../../../tooling/build/folders.js";
import { Changes, type EditOutcome, pathFrom } from "../../../../tooling/editing/changes.js";
import { endpointFlag } from "../../../../tooling/editing/new-manifest.js";
import { readAbi } from "../../manifest/abi.js";
import { ambiguousAmong } from "../../manifest/event-versions.js";
import { declarationOf } from "../../manifest/signatures.js";
import type { EvmManifest } from "../../manifest/types.js";
import { addressFlag } from "../addresses.js";
import { contractNameOf, findContracts, type GeneratedContract } from "../codegen/abi-members.js";
import { findChain } from "../known-chains.js";
import { handlersHeader, type Imported, nameMembers, STORABLE, storingCode } from "./code.js";
import { findFirstBlock, NO_OLD_STATE } from "./first-block.js";
import { addSource } from "./source.js";
import { typeNamer } from "./type-names.js";

export interface ImportOptions {
  abiPath: string;
  abiName?: string;
  address?: string;
  startBlock?: number;
  /** Names with commas between, or `*`. All events and no functions unless given. */
  events?: string;
  functions?: string;
  /** Which chain of several, by id or name. */
  chainId?: string;
  /** For looking up the first block, in place of the manifest's. */
  endpoint?: string;
}

/** Adds a contract to a project: its ABI, a data source, and an entity and a handler for each event. */
export async function importAbi(location: string, options: ImportOptions): Promise<EditOutcome> {
  const address = options.address === undefined ? undefined : addressFlag(options.address);
  const abi = await readAbi(resolve(options.abiPath));
  // The schema is not read yet, since it may be waiting for its first entity.
  const files = await readProjectFiles([location]);
  const all = await checkChains(files, { endpointsOptional: true });
  const chains = all.filter((chain): chain is EvmManifest => chain.family === "ethereum");
  if (chains.length === 0)
    throw new ChainloomError("bad-setting", 'The project has no EVM chain. Add one with "chainloom multi-chain:add".');
  const chain = await chooseChain(chains, options.chainId);
  const { mappingFile, entry } = handlersPlace(chain, all);
  const changes = new Changes();
  const abiFile = await placeAbi(abi, options, join(dirname(dirname(entry)), "abis"), chains, changes);
  const { contracts } = findContracts(chains, [{ file: abiFile, abi }]);
  const [contract] = contracts.filter(({ name }) => name === contractNameOf(abiFile));
  const notes: string[] = [];
  const sameContract = chain.dataSources.filter((source) => [source.address].flat().includes(address));
  const handled = new Set(sameContract.flatMap((source) => source.handlers.map(({ name }) => name)));
  const members = chooseMembers(contract, options, notes).filter(({ handler }) => !handled.has(handler));
  if (members.length === 0) return { changed: [], notes };

  addHandlers(members, contract.files.interfaces, entry, chain.schemaFile, changes);
  const startBlock = options.startBlock ?? (await lookUpStart(chain, address, options, notes));
  const source = { abiName: contract.name, abiFile, mappingFile, address, startBlock, members };
  addSource(files.chains[all.indexOf(chain)], source, changes);
  await changes.apply(async () => {
    const [after] = (await loadProject([chain.file], { endpointsOptional: true })).chains;
    if (after.dataSources.length === chain.dataSources.length + 1) return;
    throw new ChainloomError(
      "cannot-edit",
      `${shownPath(chain.file)} builds its dataSources in a way that cannot be added to. Write them as a list.`,
    );
  });
  return { changed: changes.files, notes };
}

async function chooseChain(chains: EvmManifest[], wanted: string | undefined): Promise<EvmManifest> {
  if (wanted === undefined && chains.length === 1) return chains[0];
  const chainId = wanted && (await findChain(wanted))?.chainId;
  const chain = chains.find((candidate) => candidate.chainId === chainId);
  if (chain) return chain;
  const list = chains.map((candidate) => `${candidate.chainId} (${shownPath(candidate.file)})`).join(", ");
  throw new ChainloomError(
    "bad-setting",
    `Say which chain the contract is on, with --chain-id. The project has: ${list}.`,
  );
}

/** The bundle that the project's other sources use, and the file that it is built from. */
function handlersPlace(chain: ChainManifest, chains: ChainManifest[]): { mappingFile: string; entry: string } {
  const [folders] = mappingFolders({ root: chain.root, chains: [chain, ...chains] });
  if (!folders) return { mappingFile: join(chain.root, "dist/index.js"), entry: join(chain.root, "src/index.ts") };
  const [bundle] = folders.bundles;
  const script = join(folders.source, bundle);
  return {
    mappingFile: join(folders.output, bundle),
    entry: existsSync(script) ? script : script.replace(/\.js$/, ".ts"),
  };
}

/** Where the project keeps this ABI. It is copied there, under a name that no other ABI has, unless it is there already. */
async function placeAbi(
  abi: Abi,
  options: ImportOptions,
  folder: string,
  chains: EvmManifest[],
  changes: Changes,
): Promise<string> {
  const given = resolve(options.abiPath);
  const assets = assetsOf(chains);
  const stem = (options.abiName ?? parse(given).name).replace(/[^\w.-]+/g, "-").replace(/^(?![A-Za-z])/, "Contract");
  if (!options.abiName && !relative(folder, given).startsWith("..") && stem === parse(given).name) return given;
  for (let count = 1; ; count++) {
    const name = `${stem}${count > 1 ? `-v${count}` : ""}.json`;
    const namesake = assets.find(
      ({ file }) => contractNameOf(file).toLowerCase() === contractNameOf(name).toLowerCase(),
    );
    const file = namesake?.file ?? join(folder, findInFolder(folder, name) ?? name);
    if (!existsSync(file)) changes.write(file, `${JSON.stringify(abi, undefined, 2)}\n`);
    else if (!isDeepStrictEqual(await readAbi(file), abi)) continue;
    return file;
  }
}

function chooseMembers(
  contract: GeneratedContract,
  { events = "*", functions = "", abiPath }: ImportOptions,
  notes: string[],
): Imported[] {
  const callable = contract.functions.filter(({ item }) => !["view", "pure"].includes(item.stateMutability));
  const { eventVersions } = contract;
  const firsts = contract.events.map((event) => eventVersions.find(({ item }) => item === event.item) ?? event);
  const all = nameMembers(contract.name, [...new Set([...firsts, ...eventVersions]), ...callable]);
  const ofKind = (kind: string): Imported[] => all.filter(({ member }) => member.item.type === kind);
  const chosen = [
    ...select(ofKind("event"), events, "event"),
    ...select(ofKind("function"), functions, "function that changes state"),
  ];
  refuseAmbiguous(chosen, abiPath);
  const anonymous = chosen.filter(({ member: { item } }) => item.type === "event" && item.anonymous);
  for (const { member } of anonymous)
    notes.push(
      `${member.signature} is left out: an anonymous event is known only by its shape. Add its handler by hand.`,
    );
  if (chosen.length > anonymous.length) return chosen.filter((member) => !anonymous.includes(member));
  const fix = "For a proxy, use the ABI of its implementation. To store calls, pass --functions.";
  throw new ChainloomError("bad-abi", `${abiPath} has no event to store. ${fix}`);
}

function refuseAmbiguous(members: Imported[], abiPath: string): void {
  for (const { member } of members.filter(({ member }) => member.isVersion)) {
    const versions = members.flatMap(({ member: { item, signature } }) =>
      item.type === "event" && signature === member.signature ? [item] : [],
    );
    const ambiguous = ambiguousAmong(versions).map(declarationOf);
    if (ambiguous.length === 0) continue;
    throw new ChainloomError(
      "bad-abi",
      `${abiPath} has ${ambiguous.join(" and ")}, whose logs look alike. ` +
        "Remove the one that this contract does not emit, or choose other events with --events.",
    );
  }
}

function select(members: Imported[], list: string, kind: string): Imported[] {
  if (list.trim() === "*") return members;
  const isCalled = ({ member }: Imported, name: string): boolean =>
    member.item.name.toLowerCase() === name.toLowerCase();
  const names = list.split(/[\s,]+/).filter(Boolean);
  const unknown = names.find((name) => !members.some((member) => isCalled(member, name)));
  if (unknown) {
    const known = [...new Set(members.map(({ member }) => member.item.name))];
    throw new ChainloomError("bad-setting", `The ABI has no ${kind} called "${unknown}". ${choices(unknown, known)}`);
  }
  return members.filter((member) => names.some((name) => isCalled(member, name)));
}

/** A handler that an earlier import wrote is used again as it is, with its entity. */
function addHandlers(members: Imported[], contract: string, entry: string, schemaFile: string, changes: Changes): void {
  const file = join(dirname(entry), "mappings", `${contract}Handlers.ts`);
  const header = handlersHeader(contract);
  if (changes.read(file) === "") changes.write(file, header);
  const missing = members.filter(({ handler }) => !new RegExp(`\\b${handler}\\b`).test(changes.read(file)));
  if (missing.length > 0 && !/\* as entities\b.*\* as abi\b/s.test(changes.read(file))) {
    throw new ChainloomError(
      "file-in-the-way",
      `${shownPath(file)} holds other code. Move it, or choose another name with --abi-name.`,
    );
  }
  const nameType = typeNamer(changes.read(schemaFile));
  for (const member of missing) {
    const { types, code } = storingCode(member, nameType);
    changes.append(schemaFile, types, "\n");
    changes.append(file, code, "\n");
  }
  const code = changes.read(file);
  if (code.includes("storable(") && !code.includes("function storable")) changes.append(file, STORABLE, "\n");
  const path = pathFrom(dirname(entry), file).replace(/\.ts$/, "");
  if (!changes.read(entry).includes(path)) changes.append(entry, `export * from "${path}";\n`);
}

async function lookUpStart(
  chain: ChainManifest,
  address: string | undefined,
  { endpoint }: ImportOptions,
  notes: string[],
): Promise<number> {
  if (!address) {
    notes.push("With no --address, the events of every contract are stored, from block 1.");
    return 1;
  }
  const endpoints = endpoint ? [{ url: endpointFlag(endpoint) }] : chain.endpoints;
  if (endpoints.length === 0) {
    const problem = `Chain ${chain.chainId} has no endpoint to ask for the contract's first block.`;
    throw new ChainloomError("bad-setting", `${problem} Pass --endpoint, or give the block with --start-block.`);
  }
  const first = await findFirstBlock(chain.chainId, endpoints, address);
  notes.push(first ? `The contract's first block is ${first}.` : NO_OLD_STATE);
  return first ?? 1;
}
