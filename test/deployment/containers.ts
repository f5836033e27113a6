// Runs a container's command and environment as a process, in a folder that holds what the image would.
import { randomInt } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { startChain } from "../../example/demo/chain.js";
import { ask, launch } from "../service/support.js";
import { repositoryRoot, runCli, writeFiles } from "../support/cli.js";

/** Each container gets an address of its own, and only Linux has more than one on loopback. */
export const canRunContainers = process.platform === "linux";

const read = (name: string) => readFileSync(join(repositoryRoot, name), "utf8");
const dockerfile = read("Dockerfile");

export function temporaryFolder(files: Record<string, string> = {}) {
  const folder = writeFiles(files);
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** What .dockerignore lets in, after the Dockerfile's steps that build the project. Chainloom is compiled already. */
export async function buildImage() {
  const folder = temporaryFolder();
  for (const [, pattern] of read(".dockerignore").matchAll(/^!(.+)$/gm)) {
    const matches = (name: string) => new RegExp(`^${pattern.replace("*", ".*")}$`).test(name);
    for (const name of pattern.includes("*") ? readdirSync(repositoryRoot).filter(matches) : [pattern]) {
      cpSync(join(repositoryRoot, name), join(folder, name), { recursive: true });
    }
  }
  for (const [, command] of dockerfile.matchAll(/&& node dist\/cli\/main\.js (\w+)/g)) {
    expect(await runCli([command], { cwd: folder })).toMatchObject({ status: 0 });
  }
  return folder;
}

export interface Container {
  args: string[];
  env: Record<string, string>;
  /** Paths in the container to paths here. `/app` is the image. */
  mounts: Record<string, string>;
}

export function runContainer({ args, env, mounts }: Container) {
  const targets = new RegExp(`(?<=^|=)(${Object.keys(mounts).join("|")})`);
  const mounted = (text: string) => text.replace(targets, (target) => mounts[target]);
  const imageEnv = Object.fromEntries(
    (/^ENV (.+)$/m.exec(dockerfile)?.[1] ?? "").split(" ").map((pair) => pair.split("=")),
  );
  expect(imageEnv.CHAINLOOM_HOST).toBe("0.0.0.0");
  const host = `127.${randomInt(1, 255)}.${randomInt(255)}.${randomInt(1, 255)}`;
  const own = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, mounted(value)]));
  const running = launch(args.map(mounted), mounts["/app"], { ...imageEnv, ...own, CHAINLOOM_HOST: host });
  const get = (port: number | string, path: string) => fetch(`http://${host}:${port}${path}`);
  return {
    ...running,
    get,
    ask: (port: number, query: string) => ask(`http://${host}:${port}`, query),
    passes: (port: number | string, path: string) => running.until(async () => (await get(port, path)).ok),
  };
}

/** The example's two chains, as the variables that name them. */
export async function startExampleChains() {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const variables: Record<string, string> = {};
  const starting = ["ethereum", "polygon"].map(async (name) => {
    const [, chainId, token] = /chainId: "(\d+)".*address: "(\w+)"/s.exec(read(`project-${name}.yaml`)) ?? [];
    const { url, running } = await startChain({ chainId, tokens: [token], blockMillis: 500 }, stop.signal);
    running.catch(() => {});
    variables[`${name.toUpperCase()}_RPC_URL`] = url;
    variables[`${name.toUpperCase()}_START_BLOCK`] = "1";
  });
  await Promise.all(starting);
  return variables;
}

/** Waits for a transfer on each network that is later than now. The holders must add up at every look. */
export async function expectFreshTransfers(query: ReturnType<typeof runContainer>, port: number) {
  const now = new Date().toISOString();
  const fresh = (network: string) =>
    `${network}: transfers(filter: { network: { equalTo: "${network}" }, timestamp: { greaterThan: "${now}" } }) { totalCount }`;
  const text = `{ ${fresh("ethereum")} ${fresh("polygon")} transfers { totalCount } holders { nodes { transferCount } } }`;
  const surpluses = new Set<number>();
  await query.until(async () => {
    const { ethereum, polygon, transfers, holders } = await query.ask(port, text);
    surpluses.add(holders.nodes.reduce((sum, holder) => sum + holder.transferCount, 0) - 2 * transfers.totalCount);
    return ethereum.totalCount > 0 && polygon.totalCount > 0;
  });
  expect([...surpluses]).toEqual([0]);
}
