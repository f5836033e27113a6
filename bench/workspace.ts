// The folder, outside the repository, where peers are installed and projects are built.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const HOME = resolve(process.env.BENCH_HOME ?? join(tmpdir(), "chainloom-bench"));

/** By folder. SubQuery's query service cannot share one with its node, as they need different versions of graphql. */
const PACKAGES = {
  envio: "envio@3.14.0",
  ponder: "ponder@0.16.10 hono@4 viem@2 typescript@5",
  squid:
    "@subsquid/evm-processor@1.27.3 @subsquid/typeorm-store@1.5.1 @subsquid/evm-abi@0.3 @subsquid/evm-codec@0.3 typeorm@0.3 pg@8",
  subquery:
    "@subql/node-ethereum@6.5.0 @subql/cli@6.6.3 @subql/common-ethereum@4 @subql/types-ethereum@4 @subql/types-core@2 @subql/utils@2 ethers@5 typescript@5",
  // Its codegen fails on any other minimatch.
  "squid-substrate": "@subsquid/substrate-processor@8.5.1 @subsquid/typeorm-store@1.5.1 typeorm@0.3 pg@8",
  "subquery-substrate":
    "@subql/node@6.4.6 @subql/cli@6.6.3 @subql/common-substrate@4 @subql/types@3.15.0 @subql/types-core@2 typescript@5",
  "subquery-cosmos":
    "@subql/node-cosmos@5.4.0 @subql/cli@6.6.3 @subql/common-cosmos@5.6.0 @subql/types-cosmos@4.3.0 @subql/types-core@2 @subql/utils@2 typescript@5 minimatch@5",
  "subquery-query": "@subql/query@2.25.0 graphql@15",
};

export type Installation = keyof typeof PACKAGES;

export const installed = (name: Installation, path = ""): string => join(HOME, name, "node_modules", path);

export function install(name: Installation): void {
  // npm writes this file last.
  if (existsSync(installed(name, ".package-lock.json"))) return;
  const cwd = join(HOME, name);
  mkdirSync(cwd, { recursive: true });
  // Left alone, SubQuery's Cosmos node gets two versions of Nest, and does not start.
  const overrides = name === "subquery-cosmos" ? { "@nestjs/event-emitter": "3" } : undefined;
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ overrides }));
  const env = { ...process.env, DO_NOT_TRACK: "1", SCARF_ANALYTICS: "false" };
  execFileSync("npm", ["install", "--no-audit", "--no-fund", ...PACKAGES[name].split(" ")], {
    cwd,
    env,
    stdio: ["ignore", 2, 2],
  });
}

/** A new copy of `projects/<project>`, so that no cache outlives a run. A file that is no string is written as JSON. */
export function createProject(project: string, files: Record<string, unknown>, packages?: Installation): string {
  const folder = join(HOME, "projects", packages ?? "chainloom", "app");
  rmSync(folder, { recursive: true, force: true });
  cpSync(join("bench/projects", project), folder, { recursive: true });
  if (packages) symlinkSync(installed(packages), join(folder, "node_modules"));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content, null, 2));
  }
  return folder;
}
