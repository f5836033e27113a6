import { createRequire } from "node:module";
import { createTestClient, encodeFunctionData, erc20Abi, http, publicActions, walletActions } from "viem";
import { describe, expect, onTestFinished, test } from "vitest";
import { startAnvil } from "../../example/demo/chain.js";
import { ask, deploy, launch, manifest } from "../service/support.js";
import { hasPostgres } from "../support/database.js";

const token = createRequire(import.meta.url)("@openzeppelin/contracts/build/contracts/ERC20PresetFixedSupply.json");

describe.skipIf(!hasPostgres)("on anvil", () => {
  test("the API drops an orphaned transfer and shows the one that replaced it", async () => {
    const running = new AbortController();
    onTestFinished(() => running.abort());
    const url = await startAnvil("1", 1_700_000_000, running.signal);
    const client = createTestClient({ mode: "anvil", chain: { id: 1 }, transport: http(url) })
      .extend(walletActions)
      .extend(publicActions);
    const [account, first, second] = await client.getAddresses();
    const hash = await client.deployContract({
      abi: token.abi,
      bytecode: token.bytecode,
      account,
      args: ["Token", "TOK", 1000n, account],
    });
    await client.mine({ blocks: 10 });
    const { contractAddress: address } = await client.getTransactionReceipt({ hash });
    const transfer = (to, value) => ({
      to: address,
      data: encodeFunctionData({ abi: erc20Abi, functionName: "transfer", args: [to, value] }),
    });

    const app = await deploy({
      "project.yaml": manifest({ endpoint: url.replace("http", "ws"), sources: [{ address }] }),
    });
    const node = app.node();
    const api = await launch(["query", "--name=app", "--port=0"], app.folder, app.env).apiUrl();
    const received = async () => {
      const { accounts } = await ask(api, "{ accounts(orderBy: RECEIVED_ASC) { nodes { id received } } }");
      return accounts.nodes.map(({ id, received }) => [id, received]);
    };
    await client.sendTransaction({ account, ...transfer(first, 7n) });
    await client.mine({ blocks: 2 });
    await node.until(async () => (await received()).length === 2);
    expect(await received()).toEqual([
      [first, "7"],
      [account, "1000"],
    ]);

    await client.request({
      method: "anvil_reorg",
      params: [2, [[{ from: account, gas: "0x20000", ...transfer(second, 9n) }, 1]]],
    });
    await client.mine({ blocks: 1 });
    await node.until(async () => (await app.height()) === 13);
    expect(await received()).toEqual([
      [second, "9"],
      [account, "1000"],
    ]);
  });
});
