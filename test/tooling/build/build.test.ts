import { existsSync, rmSync } from "node:fs";
import { SourceMap } from "node:module";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import type { Project } from "../../../src/project/manifest.js";
import { mappingFolders } from "../../../src/tooling/build/folders.js";
import { repositoryRoot } from "../../support/cli.js";
import { createProject } from "../codegen/project.js";

afterEach(() => {
  vi.unstubAllGlobals();
  vi.unstubAllEnvs();
});

const sourceMapOf = (code: string) => JSON.parse(atob(code.split("sourceMappingURL=data:application/json;base64,")[1]));

const usesLibraries = `
import { BigNumber } from "@ethersproject/bignumber";
import { EthereumHandlerKind } from "@subql/types-ethereum";
import { utils } from "ethers";
import { __assign } from "tslib";
import { toHex } from "viem";
import { base } from "viem/chains";
export const values = [BigNumber.from(2).toNumber(), EthereumHandlerKind.Event, utils.formatUnits(15, 1), __assign({}, { a: 1 }), toHex(base.id)];
export function fail() { throw new Error("here"); }
`;

test("well-known packages need no install, and leave no trace of the machine", async () => {
  const project = createProject({ "src/index.ts": usesLibraries });
  const elsewhere = createProject({ "deeper/still/src/index.ts": usesLibraries });
  for (const name of ["project.yaml", "schema.graphql", "abis/erc20.json"]) {
    elsewhere.write({ [`deeper/still/${name}`]: project.read(name) });
  }
  await Promise.all([project.pass("build"), elsewhere.pass("build deeper/still")]);
  expect(project.load().values).toEqual([2, "ethereum/LogHandler", "1.5", { a: 1 }, "0x2105"]);

  const code = project.read("dist/index.js");
  const withoutMap = (text: string) => text.slice(0, text.lastIndexOf("//#"));
  expect(withoutMap(code) === withoutMap(elsewhere.read("deeper/still/dist/index.js"))).toBe(true);
  const map = sourceMapOf(code);
  expect(map.sources.filter((source: string) => !/^\.\.\/(src|node_modules)\//.test(source))).toEqual([]);
  expect(code.includes(repositoryRoot.slice(1))).toBe(false);

  const line = code.split("\n").findIndex((text) => text.includes('new Error("here")'));
  expect(new SourceMap(map).findEntry(line, 8)).toMatchObject({ originalSource: "../src/index.ts", originalLine: 8 });
});

test("an installed package is preferred to the shipped one", async () => {
  const project = createProject({
    "node_modules/ethers/index.js": 'exports.version = "mine";',
    "src/index.ts": 'export { version } from "ethers";',
  });
  await project.pass("build");
  expect(project.load().version).toBe("mine");
});

test("ethers stays out of a bundle that uses no factory", async () => {
  const project = createProject({
    "src/index.ts": `
      import { Account } from "./types";
      import { TransferLog } from "./types/abi-interfaces/Erc20";
      import { Erc20__abi } from "./types/contracts";
      export const handle = (log: TransferLog) => Account.get(log.address + Erc20__abi.length);`,
  });
  await project.pass("codegen", "build");
  expect(project.read("dist/index.js")).not.toMatch(/ethers/);
});

test("tsconfig paths, YAML, built-in modules and package.json's entries are bundled, and .env is not", async () => {
  const project = createProject({
    ".env": "API_KEY=planted-key",
    "package.json": JSON.stringify({ exports: { ".": "./dist/index.js", extra: "./src/lib/one.ts" } }),
    "tsconfig.json": '{ /* comment */ "compilerOptions": { "baseUrl": "src", "paths": { "@lib/*": ["lib/*"] } } }',
    "src/lib/one.ts": "export const one = 1;",
    "src/list.yaml": "\uFEFFnames: [a, b]\r\n",
    "src/index.ts": `
      import { one } from "@lib/one";
      import { basename } from "path";
      import list from "./list.yaml";
      export const read = () => [one, basename("/a/b"), list.names, process.env.API_KEY];`,
  });
  await project.pass("build");
  vi.stubEnv("API_KEY", "given later");
  expect(project.load().read()).toEqual([1, "b", ["a", "b"], "given later"]);
  expect(project.load("dist/extra.js").one).toBe(1);
  expect(project.read("dist/index.js")).not.toContain("planted-key");
});

test("subqlTest cases are bundled until their source is deleted", async () => {
  const project = createProject({
    "src/test/a.test.ts": 'import { subqlTest } from "@subql/testing"; subqlTest("a", 5, [], [{ id: "x" }], "handle");',
    "src/test/unit.test.ts": 'import { test } from "vitest"; test("b", () => {});',
    "dist/test/mine.js": "// mine",
  });
  await project.pass("build");
  const cases: unknown[] = [];
  vi.stubGlobal("subqlTests", cases);
  project.load("dist/test/a.test.js");
  expect(cases).toEqual([
    { name: "a", blockHeight: 5, dependentEntities: [], expectedEntities: [{ id: "x" }], handler: "handle" },
  ]);
  expect(existsSync(project.path("dist/test/unit.test.js"))).toBe(false);

  rmSync(project.path("src/test/a.test.ts"));
  await project.pass("build");
  expect(existsSync(project.path("dist/test/a.test.js"))).toBe(false);
  expect(project.read("dist/test/mine.js")).toBe("// mine");
});

test.each([
  ['export * from "./types";', /src\/index\.ts:1[\s\S]*chainloom codegen/],
  ['export * from "left-out";', /"left-out"[\s\S]*Install this package/],
  ["export const = 1;", /src\/index\.ts:1:13/],
])("a failed build names the place and keeps the earlier bundle: %s", async (source, message) => {
  const project = createProject({ "src/index.ts": source, "dist/index.js": "// earlier" });
  const { status, output } = await project.run("build");
  expect(output).toMatch(message);
  expect(status).toBe(1);
  expect(project.read("dist/index.js")).toBe("// earlier");
});

test("type errors stop a build under a tsconfig.json written for older compilers", async () => {
  const project = createProject(
    {
      "tsconfig.json": JSON.stringify({
        compilerOptions: {
          strict: true,
          module: "commonjs",
          moduleResolution: "node",
          target: "es5",
          baseUrl: "src",
          importHelpers: true,
        },
        include: ["src/**/*", "node_modules/@subql/types-core/dist/global.d.ts"],
      }),
      "src/lib/one.ts": "export const one = 1;",
      "src/index.ts": `import assert from "assert";
        import { one } from "lib/one";
        import { Account } from "./types";
        export async function handle() {
          assert(one);
          logger.info(chainId);
          await Account.create({ id: "a", balance: 1 }).save();
        }`,
    },
    { typescript: true },
  );
  await project.pass("codegen");
  const { status, output } = await project.run("build");
  expect(output.match(/^.*error TS\d+/gm)).toEqual(["src/index.ts(7,43): error TS2322"]);
  expect(status).toBe(1);
  expect(existsSync(project.path("dist"))).toBe(false);
  await project.pass("build --no-type-check");
  expect(project.load().handle).toBeTypeOf("function");
});

test("a manifest cannot make Chainloom's own folders its handlers'", () => {
  const chains = [{ dataSources: [{ mappingFile: join(repositoryRoot, "dist/index.js") }], templates: [] }];
  expect(() => mappingFolders({ root: repositoryRoot, chains } as unknown as Project)).toThrow(/Chainloom's own code/);
});
