import { execFileSync } from "node:child_process";
import { describe, expect, onTestFinished, test } from "vitest";
import { startChain } from "../service/support.js";
import { repositoryRoot, runCli } from "../support/cli.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { findProgram } from "../support/programs.js";
import {
  buildImage,
  canRunContainers,
  expectFreshTransfers,
  runContainer,
  startExampleChains,
  temporaryFolder,
} from "./containers.js";

const compose = findProgram("docker-compose", "the compose files");

function servicesOf(cwd: string, env: Record<string, string>, ...flags: string[]) {
  const text = execFileSync(compose, [...flags, "config", "--format=json"], {
    cwd,
    env,
    encoding: "utf8",
    stdio: "pipe",
  });
  return JSON.parse(text).services;
}

/** Runs every Chainloom service until its own health check passes. Only the way to PostgreSQL is replaced. */
async function up(services, image: string, existing?) {
  const database = existing ?? (await createDatabase());
  if (!existing) onTestFinished(() => database.drop());
  const { postgres, ...own } = services;
  const { DB_HOST, DB_PORT, DB_DATABASE } = database.env;
  const starting = Object.entries(own).map(async ([name, { command, environment, volumes = [], healthcheck }]) => {
    expect(environment).toMatchObject({ DB_HOST: "postgres", DB_PASS: postgres.environment.POSTGRES_PASSWORD });
    const binds = volumes.filter(({ type }) => type === "bind").map(({ target, source }) => [target, source]);
    const container = runContainer({
      args: command,
      env: { ...environment, DB_HOST, DB_PORT, DB_DATABASE },
      mounts: { "/app": image, ...Object.fromEntries(binds) },
    });
    const { port, pathname } = new URL(healthcheck.test.at(-1));
    await container.passes(port, pathname);
    return [name, container];
  });
  return Object.fromEntries(await Promise.all(starting));
}

describe.skipIf(!compose)("docker-compose.yml", () => {
  const endpoints = { ETHEREUM_RPC_URL: "http://a.invalid", POLYGON_RPC_URL: "http://b.invalid" };

  test("publishes the API alone, on loopback, and starts eRPC only with its profile", () => {
    const services = servicesOf(repositoryRoot, endpoints, "--profile=erpc");
    const published = Object.entries(services).flatMap(([name, { ports = [] }]) =>
      ports.map((port) => `${name} ${port.host_ip}`),
    );
    expect(published).toEqual(["query 127.0.0.1"]);
    expect(services.erpc.image).toMatch(/:\d+\.\d+\.\d+$/);
    // eRPC does not start with an upstream whose URL is empty.
    expect(Object.values(services.erpc.environment).map((url) => URL.canParse(url))).toEqual([true, true]);
    expect(servicesOf(repositoryRoot, endpoints)).not.toHaveProperty("erpc");
  });

  test.skipIf(!hasPostgres || !canRunContainers)("its services index both chains and serve them", async () => {
    const [image, chains] = await Promise.all([buildImage(), startExampleChains()]);
    const services = servicesOf(repositoryRoot, { ...chains, DB_PASS: "a password" });
    const { query } = await up(services, image);
    await expectFreshTransfers(query, services.query.ports[0].target);
  });

  test.skipIf(!hasPostgres || !canRunContainers)("so do those of a new project", async () => {
    const chains = [await startChain({ chainId: 1 }), await startChain({ chainId: 8453 })];
    const cwd = temporaryFolder();
    for (const command of [
      ["init", ...chains.map(({ endpoint }) => `--endpoint=${endpoint}`)],
      ["codegen"],
      ["build"],
    ]) {
      expect(await runCli(command, { cwd })).toMatchObject({ status: 0 });
    }
    const services = servicesOf(cwd, {});
    expect(services["node-base"].user).toBe(`${process.getuid()}:1000`);
    expect(servicesOf(cwd, { CHAINLOOM_UID: "1234" })["node-ethereum"].user).toBe("1234:1000");
    const { query } = await up(services, temporaryFolder());
    const total = chains.flatMap(({ chain }) => chain.transfers()).length;
    const count = () => query.ask(services.query.ports[0].target, "{ transfers { totalCount } }");
    await expect.poll(count, { timeout: 60_000 }).toEqual({ transfers: { totalCount: total } });
  });

  test.skipIf(!hasPostgres || !canRunContainers)(
    "and those of a project that has indexed one chain and gains another",
    async () => {
      const [one, two] = [await startChain({ chainId: 1 }), await startChain({ chainId: 8453 })];
      const [cwd, database] = [temporaryFolder(), await createDatabase()];
      onTestFinished(() => database.drop());
      async function runAll(commands: string[][], count: number) {
        for (const command of commands) {
          const { status, output } = await runCli(command, { cwd });
          expect(status, output).toBe(0);
        }
        const containers = await up(servicesOf(cwd, {}), temporaryFolder(), database);
        const { query } = containers;
        await query.until(
          async () => (await query.ask(3000, "{ transfers { totalCount } }")).transfers.totalCount === count,
        );
        await Promise.all(Object.values(containers).map((container) => container.stop()));
      }
      await runAll([["init", `--endpoint=${one.endpoint}`], ["codegen"], ["build"]], 80);
      await runAll([["multi-chain:add", "-c", "project-base.yaml", `--endpoint=${two.endpoint}`]], 160);
    },
  );
});
