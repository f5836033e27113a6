#!/usr/bin/env node
import { Command } from "commander";
import { VERSION } from "../common/version.js";
import { normalizeArguments } from "./arguments.js";
import { registerBuild } from "./commands/build.js";
import { registerBuildManifest } from "./commands/build-manifest.js";
import { registerCache } from "./commands/cache.js";
import { registerCodegen } from "./commands/codegen.js";
import { registerConfig } from "./commands/config.js";
import { registerExport } from "./commands/export.js";
import { registerImportAbi } from "./commands/import-abi.js";
import { registerInit } from "./commands/init.js";
import { registerMaintenance } from "./commands/maintenance.js";
import { registerMultiChainAdd } from "./commands/multi-chain-add.js";
import { registerNode } from "./commands/node.js";
import { registerPublish } from "./commands/publish.js";
import { registerQuery } from "./commands/query.js";
import { registerRelease } from "./commands/release.js";
import { registerStart } from "./commands/start.js";
import { registerTest } from "./commands/test.js";
import { registerVerify } from "./commands/verify.js";
import { describeError } from "./errors.js";

const program = new Command("chainloom")
  .description("Indexes EVM, Polkadot and Cosmos chains into PostgreSQL and serves them as GraphQL.")
  .version(VERSION)
  .enablePositionalOptions();

// One line for each command, in the order of `--help`.
registerInit(program);
registerImportAbi(program);
registerMultiChainAdd(program);
registerStart(program);
registerNode(program);
registerMaintenance(program);
registerRelease(program);
registerVerify(program);
registerCache(program);
registerQuery(program);
registerExport(program);
registerCodegen(program);
registerBuild(program);
registerTest(program);
registerConfig(program);
registerBuildManifest(program);
registerPublish(program);

/** Waits for what has been printed, then ends the process, whatever user code has left running. */
async function exit(status: number | string): Promise<void> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  process.exit(status);
}

function fail(error: unknown): void {
  process.stderr.write(`${describeError(error)}\n`);
  void exit(1);
}

// Node would print these itself, secrets included.
process.on("uncaughtException", fail);
// Whoever read the output, such as `head`, has gone.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

await program.parseAsync(normalizeArguments(program, process.argv.slice(2)), { from: "user" }).catch(fail);
