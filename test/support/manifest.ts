import type { ChainManifest } from "../../src/project/manifest.js";

/** A whole manifest, for tests that do not read one from a file. */
export function fakeManifest(settings: Partial<ChainManifest> = {}): ChainManifest {
  return {
    family: "ethereum",
    file: "project.yaml",
    root: ".",
    schemaFile: "schema.graphql",
    chainId: "1",
    endpoints: [],
    dataSources: [{ startBlock: 1, mappingFile: "index.js", assets: {}, handlers: [] }],
    templates: [],
    bypassBlocks: [],
    runnerOptions: {},
    reindex: {},
    immuneTables: [],
    jobs: [],
    ignored: [],
    ...settings,
  };
}
