import { expect, onTestFinished, test } from "vitest";
import { serveComet } from "../families/cosmos/node.js";
import { handler, projectFiles, source } from "../families/cosmos/project.js";
import { TestChain } from "../support/chain.js";
import { runCli, writeFiles } from "../support/cli.js";

test("verify takes a chain id that is not a number", async () => {
  const server = await serveComet(new TestChain({ head: 30 }), () => ({}));
  onTestFinished(() => server.close());
  const dataSources = [source([handler("Event", "onEvent", { type: "transfer" })])];
  const cwd = writeFiles(projectFiles("", { network: { endpoint: server.url }, dataSources }));
  const verify = (chainId) => runCli(["verify", "--chain-id", chainId, "--to=5", "--against", server.url], { cwd });

  expect(await verify("zone-1")).toEqual({ status: 0, output: expect.stringContaining("Chain zone-1: compared") });
  expect(await verify("zone-2")).toEqual({ status: 1, output: expect.stringContaining("has no chain zone-2") });
});
