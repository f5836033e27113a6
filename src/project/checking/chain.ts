import type { ManifestRules } from "../../chain/manifest.js";
import { loadFamily } from "../../families/index.js";
import type { Asset, ChainManifest, DataSource, EndpointSettings, Job, Parent, Source, Template } from "../manifest.js";
import { deploymentIn } from "../parents.js";
import { fileAt, type Manifest, type Path, placeAt, refuseAt } from "../reading/data.js";
import { isVariableName } from "../reading/variables.js";
import { check, ignoredKeys } from "./check.js";
import { type CustomPart, withBaseSources } from "./custom-sources.js";
import { writtenFamily } from "./family.js";
import { checkCron } from "./schedule.js";
import { type CheckedManifest, type CheckedSource, manifestShape } from "./shape.js";

interface SourceContext {
  manifest: Manifest;
  rules: ManifestRules;
  /** By family and file, so that sources share one copy. */
  assets: Map<string, Asset>;
  family: string;
  nextHandlerKey: number;
  customParts: Map<string, CustomPart>;
}

/** Checks a chain's manifest, whose variables and templates have been filled in. */
export async function readChain(
  written: Manifest,
  given: { root: string; endpoints: EndpointSettings[]; assets: Map<string, Asset> },
): Promise<ChainManifest> {
  const family = writtenFamily(written).name;
  const rules = await loadFamily(family, "manifest");
  const { base: manifest, parts: customParts } = withBaseSources(written, rules.shape.sourceKinds[0]);
  const checked = check(manifestShape(rules.shape), manifest);
  const { network, runner } = checked;
  const context: SourceContext = { manifest, rules, family, assets: given.assets, nextHandlerKey: 0, customParts };
  const ignored = [...ignoredKeys(manifest.data, checked), ...ignoredGenesis(checked)];
  return {
    family,
    file: manifest.file,
    root: given.root,
    ...(checked.name && { name: checked.name }),
    schemaFile: fileAt(manifest, ["schema", "file"]),
    chainId: chainIdOf(checked, manifest),
    endpoints: given.endpoints,
    ...(network.finalityDepth !== undefined && { finalityDepth: network.finalityDepth }),
    bypassBlocks: disjoint(network.bypassBlocks ?? []),
    ...(rules.readNetwork && { network: await rules.readNetwork(network, manifest) }),
    dataSources: await readDataSources(checked, context),
    templates: await readTemplates(checked, context),
    runnerOptions: runner?.node?.options ?? {},
    reindex: checked.reindex ?? {},
    ...(checked.parent && { parent: readParent(checked.parent, manifest) }),
    ...(checked.env && { variables: readVariableNames(checked.env, manifest) }),
    immuneTables: checked.immuneTables ?? [],
    ...(checked.api?.scalars && { scalars: checked.api.scalars }),
    jobs: await readJobs(checked, manifest),
    ignored,
  };
}

function chainIdOf({ network: { chainId, genesisHash } }: CheckedManifest, manifest: Manifest): string {
  if (chainId && genesisHash) {
    refuseAt(manifest, ["network", "genesisHash"], "This is an old name for chainId, which is given too. Remove it.");
  }
  const fix = 'Add it, such as chainId: "1" for Ethereum.';
  return chainId ?? genesisHash ?? refuseAt(manifest, ["network", "chainId"], `This is missing. ${fix}`);
}

function readParent(
  { reference, block, untilBlock = block }: NonNullable<CheckedManifest["parent"]>,
  manifest: Manifest,
): Parent {
  if (untilBlock === undefined) {
    refuseAt(manifest, ["parent", "untilBlock"], "This is missing. Add the first block that this manifest handles.");
  }
  const cid = deploymentIn(reference);
  if (!cid && /^(ipfs:\/\/|Qm\w{30}|baf\w{30})/i.test(reference)) {
    refuseAt(manifest, ["parent", "reference"], "This is not a whole CID. Copy it again, as publish printed it.");
  }
  const place = placeAt(manifest, ["parent"]);
  return { reference: cid ? `ipfs://${cid}` : fileAt(manifest, ["parent", "reference"]), untilBlock, place };
}

/** The text is not shown, since it may be a value. */
function readVariableNames(names: string[], manifest: Manifest): string[] {
  const at = names.findIndex((name) => !isVariableName(name));
  if (at < 0) return names;
  return refuseAt(
    manifest,
    ["env", at],
    "Expected only a variable's name, such as PRICE_KEY. Set its value in the shell or in .env.",
  );
}

function disjoint(ranges: [number, number][]): [number, number][] {
  const merged: [number, number][] = [];
  for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && from <= last[1] + 1) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  return merged;
}

/** Only a block handler could be given anything at block 0. SubQuery accepts that start, so it cannot be refused. */
function ignoredGenesis({ dataSources }: CheckedManifest): string[] {
  return dataSources.flatMap(({ startBlock, mapping }, at) =>
    startBlock === 0 && mapping.handlers.some(({ kind }) => kind.endsWith("/BlockHandler"))
      ? [`dataSources[${at}].startBlock (block 0 is never indexed, so its block handlers begin at block 1)`]
      : [],
  );
}

function refuseBlockZero({ endBlock }: CheckedSource, path: Path, manifest: Manifest): void {
  if (endBlock !== 0) return;
  const problem = "Block 0, the genesis block, is never indexed, so this source would get nothing.";
  refuseAt(manifest, [...path, "endBlock"], `${problem} Raise it, or remove it to keep following.`);
}

async function readDataSources({ dataSources }: CheckedManifest, context: SourceContext): Promise<DataSource[]> {
  const sources: DataSource[] = [];
  for (const [at, source] of dataSources.entries()) {
    refuseBlockZero(source, ["dataSources", at], context.manifest);
    // As in SubQuery, 0 means from the beginning.
    const startBlock = source.startBlock || 1;
    if (source.endBlock !== undefined && source.endBlock < startBlock) {
      const problem = `${source.endBlock} is before the start, block ${startBlock}. Raise it, or remove it to keep following.`;
      refuseAt(context.manifest, ["dataSources", at, "endBlock"], problem);
    }
    sources.push({ startBlock, ...(await readSource(source, ["dataSources", at], context)) });
  }
  return sources;
}

async function readTemplates({ templates = [] }: CheckedManifest, context: SourceContext): Promise<Template[]> {
  const read: Template[] = [];
  for (const [at, template] of templates.entries()) {
    refuseBlockZero(template, ["templates", at], context.manifest);
    read.push({ name: template.name, ...(await readSource(template, ["templates", at], context)) });
  }
  return read;
}

async function readSource(source: CheckedSource, path: Path, context: SourceContext): Promise<Source> {
  const { manifest, rules } = context;
  const { endBlock, mapping } = source;
  const assets: [string, Asset][] = [];
  for (const name of Object.keys(source.assets ?? {})) {
    assets.push([name, await readAsset([...path, "assets", name, "file"], context)]);
  }
  const mappingFile = fileAt(manifest, [...path, "mapping", "file"]);
  const common = { assets: Object.fromEntries(assets), mappingFile, ...(endBlock !== undefined && { endBlock }) };
  const handlers = mapping.handlers.map(({ handler, kind, filter }, at) => ({
    key: context.nextHandlerKey++,
    name: handler,
    kind,
    path: [...path, "mapping", "handlers", at],
    hasFilter: filter !== undefined,
  }));
  const read = await rules.readSource({ manifest, path, keys: source, common, handlers });
  const part = context.customParts.get(String(path));
  if (!part) return read;
  const customHandlers = read.handlers.map((handler, at) => ({ ...handler, custom: part.handlers[at] }));
  return { ...read, handlers: customHandlers, custom: part.custom };
}

async function readAsset(path: Path, { manifest, rules, family, assets }: SourceContext): Promise<Asset> {
  const file = fileAt(manifest, path);
  const asset = assets.get(`${family} ${file}`) ?? (await rules.readAsset?.(file, placeAt(manifest, path))) ?? { file };
  assets.set(`${family} ${file}`, asset);
  return asset;
}

async function readJobs({ jobs = {} }: CheckedManifest, manifest: Manifest): Promise<Job[]> {
  const read: Job[] = [];
  for (const [name, { hook = name, args = {}, crontab, interval }] of Object.entries(jobs)) {
    if ((crontab === undefined) === (interval === undefined)) {
      refuseAt(manifest, ["jobs", name], 'A job needs either "crontab" or "interval" (in seconds). Give one of them.');
    }
    if (!/^[\w$-]+$/.test(hook)) {
      refuseAt(
        manifest,
        ["jobs", name, "hook"],
        "Expected the name of an exported function, or of a folder under sql/.",
      );
    }
    if (crontab) await checkCron(crontab, manifest, ["jobs", name, "crontab"]);
    read.push({ name, hook, args, ...(crontab ? { crontab } : { intervalSeconds: interval }) });
  }
  return read;
}
