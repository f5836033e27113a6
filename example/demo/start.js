// `npm start`: indexes the project in the current folder, on local chains unless the real ones' URLs are set.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { describeError } from "../../dist/cli/errors.js";
import { ChainloomError, codeOf } from "../../dist/common/errors.js";
import { removeSchema } from "../../dist/database/setup/maintenance.js";
import { checkProject } from "../../dist/project/load.js";
import { readProjectFiles } from "../../dist/project/reading/files.js";
import { withConnection } from "../../dist/service/database.js";
import { openDatabase } from "../../dist/service/embedded.js";
import { stateFolder } from "../../dist/service/settings.js";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const URL_VARIABLES = ["ETHEREUM_RPC_URL", "POLYGON_RPC_URL"];
const REAL_SCHEMA = "multi-transfers";
/** Made anew at each start, like the local chains. */
const DEMO_SCHEMA = "chainloom-demo";

/** @typedef {import("../../dist/project/reading/files.js").ProjectFiles} ProjectFiles */

/** Asks Chainloom to stop. */
const stopping = new AbortController();
/** Ends the local chains, once nothing reads them. */
const finished = new AbortController();

/** @returns {Promise<void>} */
async function main() {
  const files = await readProjectFiles(["."]);
  const missing = URL_VARIABLES.filter((name) => !files.env[name]);
  if (missing.length === 0) return runChainloom([`--db-schema=${REAL_SCHEMA}`, ...process.argv.slice(2)]);
  if (missing.length < URL_VARIABLES.length) {
    const advice = `Set ${URL_VARIABLES.join(" and ")} to index the real chains, or neither to use local ones.`;
    throw new ChainloomError("bad-setting", `${missing[0]} is not set. ${advice}`);
  }
  console.log(`Starting local chains. To index the real ones, set ${URL_VARIABLES.join(" and ")}.`);
  const [chains] = await Promise.all([startLocalChains(files), removeLastDemo(files.root)]);
  const overlays = chains.map((chain) => `-f=${writeOverlay(files.root, chain)}`);
  // The last of two flags counts, so none that the user adds can send demo rows to another schema.
  await runChainloom(["-f=.", ...overlays, ...process.argv.slice(2), `--db-schema=${DEMO_SCHEMA}`, "--no-cache"]);
}

/** @typedef {{ chainId: string, url: string, manifest: ProjectFiles["chains"][number] }} LocalChain */

/**
 * One for every chain of the project, so that one added later is never indexed into the demo for real.
 * @param {ProjectFiles} files
 * @returns {Promise<LocalChain[]>}
 */
async function startLocalChains(files) {
  const { startChain } = await import("./chain.js");
  const project = await checkProject(files, { endpointsOptional: true });
  const starting = project.chains.map(async ({ chainId, dataSources }, position) => {
    const tokens = [...new Set(dataSources.flatMap((source) => source.address ?? []))];
    const { url, running } = await startChain(
      { chainId, tokens, blockMillis: 1000 * (1 + (position % 2)) },
      finished.signal,
    );
    running.catch(fail);
    return { chainId, url, manifest: files.chains[position] };
  });
  return Promise.all(starting);
}

/**
 * @param {string} root
 * @returns {Promise<void>}
 */
async function removeLastDemo(root) {
  const database = await openDatabase(stateFolder(root, "database"), {});
  try {
    await withConnection(database.target, (connection) => removeSchema(connection, DEMO_SCHEMA, undefined));
  } catch (error) {
    if (codeOf(error) !== "no-schema") throw error;
  } finally {
    await database.close();
  }
}

/**
 * Writes a file that points a chain's manifest at the local chain, from its first block on.
 * @param {string} root
 * @param {LocalChain} chain
 * @returns {string} Its path.
 */
function writeOverlay(root, { chainId, url, manifest }) {
  const overlay = { network: { chainId, endpoint: url }, dataSources: manifest.data.dataSources };
  const text = JSON.stringify(overlay, (key, value) => {
    if (key === "file") return resolve(dirname(manifest.file), value);
    return key === "startBlock" ? 1 : value;
  });
  const folder = stateFolder(root, "demo");
  mkdirSync(folder, { recursive: true });
  const file = join(folder, `${chainId}.json`);
  writeFileSync(file, text);
  return file;
}

/**
 * @param {string[]} flags
 * @returns {Promise<void>}
 */
async function runChainloom(flags) {
  if (stopping.signal.aborted) return;
  const child = spawn(process.execPath, [CLI, "start", ...flags], { stdio: "inherit" });
  stopping.signal.addEventListener("abort", () => child.kill("SIGTERM"));
  const [status] = await once(child, "exit");
  process.exitCode ??= status ?? (stopping.signal.aborted ? 0 : 1);
}

/**
 * Ctrl-C reaches anvil too, so what fails after it is no news.
 * @param {unknown} error
 * @returns {void}
 */
function fail(error) {
  if (stopping.signal.aborted) return;
  console.error(describeError(error));
  process.exitCode = 1;
  stopping.abort();
}

for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stopping.abort());
process.on("exit", () => finished.abort());
await main().catch(fail);
stopping.abort();
finished.abort();
