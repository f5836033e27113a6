import { relative } from "node:path";
import { parseAbi } from "viem";
import { expect, test } from "vitest";
import { filesUnder } from "../../../src/tooling/output.js";
import { createProject, manifest } from "./project.js";

const abiOf = (...events: string[]) => JSON.stringify(parseAbi(events.map((event) => `event ${event}`)));
const PING = abiOf("Ping(uint8 n)");

test("odd names, versions of an event, a project's own globals and installed types all pass the type check", async () => {
  const names = ["Common", "erc20", "v2/ERC20", "factories", "aux", "Vault"];
  const data = JSON.parse(manifest({ assets: names.map((name) => `abis/${name}.json`) }));
  const [source] = data.dataSources;
  const filter = { topics: ["Paid(address to, uint8 indexed second)"] };
  source.options = { abi: "abi5" };
  source.mapping.handlers = [{ kind: "ethereum/LogHandler", handler: "handle", filter }];
  const project = createProject(
    {
      ...Object.fromEntries(names.map((name) => [`abis/${name}.json`, PING])),
      "abis/Vault.json": abiOf("Paid(address indexed to, uint8 first)", filter.topics[0]),
      "Token.json": abiOf("Moved(address indexed to, uint256 value)", "Moved(address indexed to, uint256 indexed id)"),
      "project.yaml": JSON.stringify(data, undefined, 2),
      "schema.graphql": "type Setup @entity { id: ID! _updatedAt: Int @index } type SetUp @entity { id: ID! }",
      "node_modules/@types/jest/index.d.ts": "declare const jest: { version: number };",
      "node_modules/@types/deprecated/package.json": "{}",
      "typings/logger.d.ts": "declare const logger: { shout(): void };",
      "src/index.ts": `import { SetUp, Setup } from "./types";
        import type { PaidLog } from "./types/abi-interfaces/Vault";
        import { Common__factory, ERC20__factory, Erc20__factory, factories } from "./types/contracts";
        declare global { const api: { mine: number }; }
        // declare global { const store: never }
        export async function handle(log: PaidLog) {
          logger.shout();
          await store.get("Setup", String(log.params.second + api.mine + jest.version));
          return [SetUp, Setup.getBy_updatedAt(1), Common__factory, ERC20__factory, Erc20__factory, factories];
        }`,
    },
    { typescript: true },
  );
  await project.pass("import-abi --abi Token.json --start-block 1", "codegen", "build");

  expect(project.read("src/mappings/TokenHandlers.ts")).toMatch(/log\.params\.value.*log\.params\.id/s);
  const paths = filesUnder(project.path("src/types")).map((file) => relative(project.folder, file).toLowerCase());
  expect(new Set(paths).size).toBe(paths.length);
  expect(paths.filter((path) => /\/(aux|factories)\.ts$/.test(path))).toEqual([
    "src/types/abi-interfaces/factories.ts",
  ]);
});
