// `chainloom test`: runs the project's `subqlTest` cases, each on a real block and an empty store.

import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { inspect } from "node:util";
import type { RealChain } from "../../chain/tooling.js";
import { ChainloomError, messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { loadFamily } from "../../families/index.js";
import { Bundle } from "../../mapping/bundle.js";
import { loadMappingFamily } from "../../mapping/mapping.js";
import type { ChainManifest, DataSource, Project } from "../../project/manifest.js";
import { createMemoryStore } from "../../store/memory-store.js";
import { type CaseEntity, findDifferences } from "./compare.js";
import { Harness } from "./harness.js";

interface Case {
  name: string;
  blockHeight: number;
  dependentEntities: CaseEntity[];
  expectedEntities: CaseEntity[];
  handler: string;
}

export interface CaseResult {
  name: string;
  /** Empty when it passed. */
  problems: string[];
}

export async function* runCases(project: Project, logger: Logger): AsyncGenerator<CaseResult> {
  const chains = new Map<string, RealChain>();
  async function chainOf(manifest: ChainManifest): Promise<RealChain> {
    const testing = await (await loadFamily(manifest.family, "tooling")).testing();
    const chain = chains.get(manifest.chainId) ?? testing.connect(manifest, logger);
    chains.set(manifest.chainId, chain);
    return chain;
  }
  try {
    for (const each of await loadCases(project, logger)) {
      const problems = await runCase(each, project, chainOf, logger).catch((error) => [messageOf(error)]);
      yield { name: each.name, problems };
    }
  } finally {
    await Promise.all([...chains.values()].map((chain) => chain.close()));
  }
}

async function loadCases({ chains, model, env }: Project, logger: Logger): Promise<Case[]> {
  // A test file may read globals such as `chainId` as it loads, and loading the handlers sets them.
  const request = (): Promise<never> => Promise.reject(new Error("A test file cannot read from the chain."));
  const endpoint = { request, isAnswer: () => false };
  new Harness({
    manifest: chains[0],
    family: await loadMappingFamily(chains[0]),
    store: createMemoryStore(model),
    logger,
    env,
    endpoint,
  });

  const scope = globalThis as { subqlTests?: Case[] };
  scope.subqlTests = [];
  const folders = chains.flatMap(({ dataSources }) => dataSources.map(({ mappingFile }) => dirname(mappingFile)));
  const files = [...new Set(folders)].flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((name) => name.endsWith(".test.js") && !name.includes("node_modules"))
      .map((name) => join(folder, name)),
  );
  for (const file of new Set(files.sort())) new Bundle(file, env).evaluate();
  return [...scope.subqlTests];
}

async function runCase(
  { blockHeight, handler, dependentEntities, expectedEntities }: Case,
  project: Project,
  chainOf: (manifest: ChainManifest) => Promise<RealChain>,
  logger: Logger,
): Promise<string[]> {
  if (!Number.isSafeInteger(blockHeight) || blockHeight < 0) return [`${inspect(blockHeight)} is not a block height.`];
  const manifest = manifestFor(project, handler);
  const endpoint = await chainOf(manifest);
  const block = await endpoint.fetchBlock(blockHeight);
  const store = createMemoryStore(project.model);
  const harness = new Harness({
    manifest,
    family: await loadMappingFamily(manifest),
    store,
    logger,
    env: project.env,
    endpoint,
  });
  for (const entity of dependentEntities) await store.set(entity._name, entity.id, entity);
  await harness.run(block);

  const problems = await findDifferences(expectedEntities, store, project.model);
  if (problems.length > 0 && harness.mapping.timings()[handler].calls === 0) {
    problems.push(`${handler} was not called: nothing in block ${blockHeight} matches its source and filter.`);
  }
  return problems;
}

/** As in SubQuery, the sources that list the handler run, and with all of their handlers. */
function manifestFor({ chains }: Project, handler: string): ChainManifest {
  const listsHandler = ({ handlers }: DataSource): boolean => handlers.some(({ name }) => name === handler);
  const found = chains.filter(({ dataSources }) => dataSources.some(listsHandler));
  if (found.length === 1) return { ...found[0], dataSources: found[0].dataSources.filter(listsHandler) };
  const problem =
    found.length === 0
      ? `No data source lists the handler "${handler}". Check its name against the manifest.`
      : `Several chains list "${handler}". Choose one with -f: ${found.map(({ file }) => file).join(", ")}.`;
  throw new ChainloomError("bad-test", problem);
}
