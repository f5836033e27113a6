import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { dialect } from "../../../src/families/substrate/sync/dialect.js";
import { createRpcClient } from "../../../src/rpc/client.js";
import { TestChain } from "../../support/chain.js";
import { serveSubstrate } from "./node.js";
import { CHAIN_ID } from "./project.js";

test("a pushed head shows how far its endpoint is", async () => {
  const chain = new TestChain({ head: 10 });
  const server = await serveSubstrate(chain, { block: () => ({}) });
  const endpoints = [{ url: server.wsUrl }];
  const rpc = createRpcClient({ chainId: CHAIN_ID, dialect, endpoints, logger: pino({ enabled: false }) });
  onTestFinished(() => rpc.close().then(server.close));
  await rpc.connect();
  const pushed = [];
  rpc.onNewHead((header) => pushed.push(header));
  await expect.poll(() => rpc.pushesHeads, { timeout: 20_000 }).toBe(true);

  chain.mine(1);
  await expect.poll(() => pushed, { timeout: 20_000 }).toHaveLength(1);
  expect(rpc.handles[0].head).toBe(11);
});
