import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { loadProject } from "../../../src/project/load.js";
import { addChain } from "../../../src/tooling/multi-chain/add.js";
import { serveComet } from "../../families/cosmos/node.js";
import { serveSubstrate } from "../../families/substrate/node.js";
import { CHAIN_ID, contents } from "../../families/substrate/project.js";
import {
  contentsOf,
  edit,
  MANIFEST,
  multiChain,
  onChain,
  projectWith,
  SCRIPT_FILES,
  TOKEN,
  variable,
} from "../../project/support.js";
import { TestChain } from "../../support/chain.js";
import { runCli } from "../../support/cli.js";

const OTHER = `0x${"12".repeat(20)}`;
const COMPOSE = `# Run with care.
x-database: &database
    DB_HOST: postgres

services:
    node-ethereum:   # the first
        image: chainloom
        command:
        - node
        - -f=/app/project-ethereum.yaml
        - --db-schema=multi-transfers
        - --disable-historical
        - --network-endpoint
        - https://ethereum.invalid
        environment:
            <<: *database
            ETHEREUM_RPC_URL: ${variable("ETHEREUM_RPC_URL")}
        ports: ["3001:3000"]
        healthcheck: { test: [CMD, curl, "http://node-ethereum:3000/ready"] }

    # The API.
    query: { image: chainloom, command: [query, --name=multi-transfers] }
`;

const project = (files: Record<string, string> = {}) =>
  projectWith({
    "project-ethereum.yaml": edit(MANIFEST, ["http://127.0.0.1:8545", variable("ETHEREUM_RPC_URL")]),
    "multichain.yaml": `${multiChain("project-ethereum.yaml # first")}\n# The end.\n`,
    "docker-compose.yml": COMPOSE,
    ...files,
  });
const read = (folder: string, name: string) => readFileSync(join(folder, name), "utf8");
const services = (folder: string) => parse(read(folder, "docker-compose.yml"), { merge: true }).services;
const chainsOf = async (folder: string) => (await loadProject([folder], { env: {}, endpointsOptional: true })).chains;

test("generates a manifest and a service, only adds lines, and does nothing the second time", async () => {
  const cwd = project();
  const args = ["multi-chain:add", "-f", "multichain.yaml", "-c=project-base.yaml"];
  expect(await runCli(args, { cwd })).toMatchObject({ status: 0, output: expect.stringContaining("marked TODO") });

  expect(read(cwd, "multichain.yaml")).toBe(
    `${multiChain("project-ethereum.yaml # first", "project-base.yaml")}\n# The end.\n`,
  );
  const manifest = read(cwd, "project-base.yaml");
  expect(manifest.toLowerCase()).not.toContain(TOKEN.toLowerCase());
  expect(parse(manifest)).toMatchObject({
    network: { chainId: "8453", endpoint: expect.stringMatching(/^\$\{BASE_RPC_URL:-https:/) },
    dataSources: [{ startBlock: 1, options: { address: "TODO" }, mapping: parse(MANIFEST).dataSources[0].mapping }],
  });
  await expect(chainsOf(cwd)).rejects.toThrow(/project-base\.yaml:\d+:\d+: .*address: This is still marked TODO/);

  expect(services(cwd)["node-base"]).toEqual({
    image: "chainloom",
    command: [
      "node",
      "-f=/app/project-base.yaml",
      "--db-schema=multi-transfers",
      "--disable-historical",
      "--multi-chain",
    ],
    environment: { DB_HOST: "postgres", BASE_RPC_URL: variable("BASE_RPC_URL:-") },
    healthcheck: { test: ["CMD", "curl", "http://node-base:3000/ready"] },
  });
  const withoutAdditions = read(cwd, "docker-compose.yml")
    .replace(/ {4}node-base:.*?\n\n/s, "")
    .replace("        - --multi-chain\n", "");
  expect(withoutAdditions).toBe(COMPOSE);

  const before = contentsOf(cwd);
  const again = await runCli(["multi-chain:add", ".", "--chainManifestFile", "project-base.yaml"], { cwd });
  expect(again).toMatchObject({ status: 0, output: expect.stringContaining("Nothing was changed") });
  expect(contentsOf(cwd)).toEqual(before);
});

test("flags fill the gaps, and an endpoint's key goes into .env alone", async () => {
  const folder = project({ ".env": "A=1" });
  const endpoint = "https://a.invalid/v2/hush0123456789";
  await addChain(folder, "chains/mine.yaml", { chainId: "987654321", endpoint, address: [OTHER], startBlock: 9 });
  expect((await chainsOf(folder))[1]).toMatchObject({
    chainId: "987654321",
    endpoints: [{ url: endpoint }],
    dataSources: [{ address: OTHER, startBlock: 9 }],
  });
  expect(Object.entries(contentsOf(folder)).filter(([, text]) => text.includes("hush"))).toEqual([
    [".env", `A=1\nMINE_RPC_URL='${endpoint}'\n`],
  ]);
  expect(read(folder, ".gitignore")).toBe(".env\n");
  expect(services(folder)["node-mine"].command).toContain("-f=/app/chains/mine.yaml");
});

test("addresses in filters and variables are not carried over either", async () => {
  const sibling = edit(
    MANIFEST,
    [TOKEN, variable(`TOKEN:-${TOKEN}`)],
    [/topics: .*/, `topics: [Transfer, "0x${"0".repeat(40)}", "${OTHER}"]`],
  );
  const folder = project({ "project-ethereum.yaml": sibling });
  await addChain(folder, "project-newchain.yaml", {});
  const { network, dataSources } = parse(read(folder, "project-newchain.yaml"));
  expect(network).toEqual({ chainId: "TODO", endpoint: variable("NEWCHAIN_RPC_URL") });
  expect(dataSources[0].options.address).toBe("TODO");
  expect(dataSources[0].mapping.handlers[0].filter.topics).toEqual(["Transfer", `0x${"0".repeat(40)}`, "TODO"]);
});

test.each([
  ["another", "schema:\n  file: ./old.graphql # mine\n", "schema:\n  file: ./schema.graphql # mine\n"],
  ["a flow", "schema: { file: 'old.graphql' }\n", 'schema: { file: "./schema.graphql" }\n'],
  ["no", "", "schema:\n  file: ./schema.graphql\n"],
])(
  "a manifest with %s schema is pointed at the shared one, with its BOM and line ends kept",
  async (_, before, after) => {
    const saved = (schema: string) =>
      `\ufeff${edit(onChain(10), [/schema:\n.*\n/, ""])}${schema}`.replaceAll("\n", "\r\n");
    const folder = project({ "op.yaml": saved(before) });
    await addChain(folder, "op.yaml", {});
    expect(read(folder, "op.yaml")).toBe(saved(after));
  },
);

test("flow lists, scripts and commands in one line are edited too", async () => {
  const folder = project({
    ...SCRIPT_FILES,
    "project.ts": edit(SCRIPT_FILES["project.ts"], ["./schema.graphql", "./old.graphql"]),
    ".env": "CHAIN_ID=10",
    "multichain.yaml": "projects: [project-ethereum.yaml] # all",
    "docker-compose.yml":
      "services:\n  indexer:\n    command: node -f project-ethereum.yaml --db-schema x --historical=timestamp\n    environment: [DB_HOST=db]",
  });
  await addChain(folder, "project.ts", {});
  expect(read(folder, "multichain.yaml")).toBe('projects: [project-ethereum.yaml, "project.ts"] # all');
  expect((await chainsOf(folder)).map(({ chainId }) => chainId)).toEqual(["1", "10"]);
  expect(services(folder)["indexer-project"]).toEqual({
    command: "node -f project.ts --db-schema x --historical=timestamp --multi-chain",
    environment: ["DB_HOST=db"],
  });
});

test("a project of one chain gets a multi-chain manifest, and its node keeps to its own chain", async () => {
  const folder = projectWith({
    "project.yaml": MANIFEST,
    "docker-compose.yml": "services:\n  node:\n    command: [-f=/app, --db-schema=app]\n",
  });
  // Run from another project, whose file of the same name is not the one meant.
  const cwd = projectWith({ "project-polygon.yaml": onChain(137) });
  const { output } = await runCli(["multi-chain:add", folder, "-c", "project-polygon.yaml", "--address", OTHER], {
    cwd,
  });
  expect(output).toContain("joins it in the same schema");
  expect(read(cwd, "project-polygon.yaml")).toBe(onChain(137));
  expect((await chainsOf(folder)).map(({ chainId }) => chainId)).toEqual(["1", "137"]);
  expect(services(folder)).toMatchObject({
    node: { command: ["-f=/app/project.yaml", "--db-schema=app", "--multi-chain"] },
    "node-polygon": { command: ["-f=/app/project-polygon.yaml", "--db-schema=app", "--multi-chain"] },
  });
});

test.each([
  ["Cosmos", (chain) => serveComet(chain, () => ({})), "zone-1", "@subql/node-cosmos"],
  ["Substrate", (chain) => serveSubstrate(chain, contents), CHAIN_ID, "@subql/node"],
])("the endpoint of a %s chain whose name is unknown tells its id and family", async (_, serve, chainId, runner) => {
  const server = await serve(new TestChain({ head: 40 }));
  onTestFinished(() => server.close());
  const folder = project({});
  await addChain(folder, "project-one.yaml", { endpoint: server.url, startBlock: -10 });
  expect(parse(read(folder, "project-one.yaml"))).toMatchObject({
    runner: { node: { name: runner } },
    network: { chainId },
    dataSources: [],
  });
});

test("a member that is listed but missing is generated", async () => {
  const listing = multiChain("project-ethereum.yaml", "project-base.yaml");
  const folder = project({ "multichain.yaml": listing });
  await addChain(folder, "project-base.yaml", { address: [OTHER] });
  expect(read(folder, "multichain.yaml")).toBe(listing);
  expect(await chainsOf(folder)).toHaveLength(2);
});

test.each([
  ["a broken compose file", { "docker-compose.yml": "services: [" }, "project-base.yaml", "docker-compose.yml:1"],
  ["a chain that is there", {}, "project-mainnet.yaml", "Chain 1 is already in the project"],
  ["a file that is no manifest", {}, "docker-compose.yml", "not a chain's manifest"],
  ["a folder that cannot be made", { chains: "a file" }, "chains/base.yaml", "cannot be written"],
])("%s changes nothing", async (_, files, chainFile, message) => {
  const folder = project(files);
  const before = contentsOf(folder);
  await expect(addChain(folder, chainFile, { endpoint: "https://a.invalid/?key=1" })).rejects.toThrow(message);
  expect(contentsOf(folder)).toEqual(before);
});

test("a service is not named after the chain of a lone project.yaml", async () => {
  const cwd = projectWith({
    "project.yaml": MANIFEST,
    "docker-compose.yml": "services:\n  node-ethereum:\n    command: [-f=/app/project.yaml]\n",
  });
  await runCli(["multi-chain:add", "-c", "project-base.yaml", "--address", OTHER], { cwd });
  expect(Object.keys(services(cwd))).toEqual(["node-ethereum", "node-base"]);
});
