import { join } from "node:path";
import { expect, test } from "vitest";
import type { RpcLog } from "../../src/families/evm/sync/types.js";
import { manifest, writeProject } from "../service/support.js";
import { runCli } from "../support/cli.js";
import { follow, source, startNode } from "./harness.js";

test("verify finds what the cache or an endpoint lacks, and says what to do", async () => {
  let isLost = (log: RpcLog) => Number(log.blockNumber) === 70 && log.logIndex === "0x1";
  const { server } = await startNode(
    { head: 1000 },
    {
      override: ({ method }, honest) => (method === "eth_getLogs" ? honest().filter((log) => !isLost(log)) : undefined),
    },
  );
  const honest = (await startNode({ head: 1000 })).server;
  const cwd = writeProject({ "project.yaml": manifest({ endpoint: server.url }) });
  const verify = (...flags: string[]) => runCli(["verify", ...flags], { cwd });
  const cache = { folder: join(cwd, ".chainloom/cache"), maxBytes: 2 ** 30 };
  const run = await follow(server, { manifest: { dataSources: [source({ endBlock: 100 })] }, options: { cache } });
  await (await run.toEnd()).sync.close();

  isLost = () => false;
  expect(await verify("--full", "--to=120")).toEqual({
    status: 1,
    output: expect.stringMatching(/lacks 1 of its events, in blocks 70\..*reindex --chain-id 1 --targetHeight 69/s),
  });
  expect(await verify("--full", "--against", honest.url)).toEqual({
    status: 0,
    output: expect.stringMatching(
      /compared 968 of blocks 1 to 968 .* 1936 of the project's events, and none is missing/,
    ),
  });

  isLost = (log) => Number(log.blockNumber) > 400 && Number(log.blockNumber) < 700;
  expect(await verify("--samples=10")).toEqual({
    status: 1,
    output: expect.stringMatching(/compared 50 of.*lacks \d+ of its events, in blocks 4\d\d.*again with --full/s),
  });
  expect(await verify("--from=5000")).toEqual({ status: 1, output: expect.stringContaining("final blocks, 1 to 968") });
});
