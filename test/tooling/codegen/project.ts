// A small project in a temporary folder, with no node_modules.
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { parseAbi } from "viem";
import { expect, onTestFinished } from "vitest";
import { repositoryRoot, runCli, writeFiles } from "../../support/cli.js";

export const erc20 = JSON.stringify(
  parseAbi([
    "event Transfer(address indexed from, address indexed to, uint256 value)",
    "function balanceOf(address account) view returns (uint256)",
  ]),
);

export function manifest({ chainId = "1", assets = ["abis/erc20.json"], file = "dist/index.js", more = {} } = {}) {
  const source = {
    kind: "ethereum/Runtime",
    assets: Object.fromEntries(assets.map((asset, index) => [`abi${index}`, { file: `./${asset}` }])),
    mapping: { file: `./${file}`, handlers: [{ kind: "ethereum/BlockHandler", handler: "handle" }] },
  };
  return JSON.stringify({
    specVersion: "1.0.0",
    schema: { file: "./schema.graphql" },
    network: { chainId },
    dataSources: [{ ...source, startBlock: 1 }],
    templates: [{ ...source, name: `Pool${chainId}` }],
    ...more,
  });
}

export function createProject(files: Record<string, string> = {}, { typescript = false } = {}) {
  const folder = writeFiles({
    "project.yaml": manifest(),
    "schema.graphql": "type Account @entity { id: ID! balance: BigInt! }",
    "abis/erc20.json": erc20,
    "src/index.ts": "export async function handle() {}",
    ...files,
  });
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  if (typescript) {
    mkdirSync(join(folder, "node_modules"), { recursive: true });
    symlinkSync(join(repositoryRoot, "node_modules/typescript"), join(folder, "node_modules/typescript"));
  }
  const run = (...args: string[]) => runCli(args, { cwd: folder });
  return {
    folder,
    run,
    path: (name: string) => join(folder, name),
    read: (name: string) => readFileSync(join(folder, name), "utf8"),
    write: (more: Record<string, string>) => writeFiles(more, folder),
    load: (name = "dist/index.js") => createRequire(join(folder, "loader.cjs"))(`./${name}`),
    /** Runs each command, and expects it to succeed. */
    async pass(...commands: string[]) {
      for (const command of commands) {
        const { status, output } = await run(...command.split(" "));
        expect(status, output).toBe(0);
      }
    },
  };
}
