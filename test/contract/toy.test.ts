import { describe, test } from "vitest";
import { TestChain } from "../support/chain.js";
import { manifestOf } from "./kit.js";
import { expectCanonical, factoryEvents, follow, serve } from "./stream.js";
import { contractSuite } from "./suite.js";
import { toy } from "./toy/kit.js";

describe("with forks", () => contractSuite(toy(true)));
describe("where every block is final", () => contractSuite(toy(false), { stream: 2, simulation: 1 }));

test("a push that holds no header is made up for by a poll", async () => {
  const [kit, chain] = [toy(true), new TestChain({ head: 20, contents: factoryEvents(1) })];
  const server = await serve(kit, chain);
  server.options.protocol.push = (id) => ({ id, result: "0x1" });
  const run = await (await follow(kit, manifestOf(kit, chain, [server.wsUrl]))).toHead(chain);
  chain.mine(2);
  expectCanonical(kit, await run.toHead(chain), chain);
});
