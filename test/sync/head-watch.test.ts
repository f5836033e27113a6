import { expect, test } from "vitest";
import { until } from "../support/cli.js";
import { Refusal } from "../support/rpc-server.js";
import { follow, startNode } from "./harness.js";

test("the head is followed while log calls fail, and is unknown while all calls do", async () => {
  let failing = /^$/;
  const { chain, server } = await startNode(undefined, {
    override({ method }) {
      if (failing.test(method)) throw new Refusal(-32603, "internal error");
    },
  });
  const run = await (await follow(server)).toHead(chain);
  const status = () => run.sync.status();
  expect(status()).toMatchObject({ target: 100, headUnknown: false, endpointsFailing: false });

  failing = /Logs|Receipt/;
  chain.mine();
  const recovered = run.until(() => run.height === 136);
  await until(() => status().endpointsFailing);
  chain.mine(35);
  await until(() => status().target === 136);
  expect([run.height, status().headUnknown]).toEqual([100, false]);

  failing = /./;
  await until(() => status().headUnknown);
  failing = /^$/;
  await recovered;
  await until(() => !status().headUnknown && !status().endpointsFailing);
});
