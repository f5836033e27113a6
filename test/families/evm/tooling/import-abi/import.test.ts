import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Abi, parseAbi } from "viem";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { findFirstBlock } from "../../../../../src/families/evm/tooling/import-abi/first-block.js";
import { importAbi } from "../../../../../src/families/evm/tooling/import-abi/import.js";
import { loadProject } from "../../../../../src/project/load.js";
import { initProject } from "../../../../../src/tooling/init/init.js";
import {
  contentsOf,
  edit,
  MANIFEST,
  multiChain,
  onChain,
  projectWith,
  SCRIPT,
  SCRIPT_FILES,
} from "../../../../project/support.js";
import { TestChain } from "../../../../support/chain.js";
import { writeFiles } from "../../../../support/cli.js";
import { Refusal, serveChain } from "../../../../support/rpc-server.js";

const VAULT = `0x${"12".repeat(20)}`;
const OTHER = `0x${"34".repeat(20)}`;
const abiFile = (abi: Abi, name = "Vault.json") => join(writeFiles({ [name]: JSON.stringify({ abi }) }), name);
const vault = {
  abiPath: abiFile(parseAbi(["event Opened(address who)", "event Closed()", "function close()"])),
  address: VAULT,
  startBlock: 5,
};
const load = (folder: string) => loadProject([folder], { env: {}, endpointsOptional: true });
const handlersOf = async (folder: string, chain = 0) =>
  (await load(folder)).chains[chain].dataSources
    .slice(1)
    .map(({ address, handlers }) => [address, ...handlers.map(({ name }) => name)]);

describe("import-abi", () => {
  test("adds to what is there, shares handlers between contracts, and does nothing twice", async () => {
    const folder = projectWith({ "project.yaml": `${MANIFEST}\n# Policies.\nreindex: { manual: wipe }\n` });
    await importAbi(folder, { ...vault, events: "opened" });
    await importAbi(folder, { ...vault, functions: "*" });
    await importAbi(folder, { ...vault, address: OTHER });
    expect(await handlersOf(folder)).toEqual([
      [VAULT, "handleVaultOpened"],
      [VAULT, "handleVaultClosed", "handleVaultCloseCall"],
      [OTHER, "handleVaultOpened", "handleVaultClosed"],
    ]);
    expect((await load(folder)).model.entities.map(({ name }) => name)).toEqual([
      "Transfer",
      "VaultOpened",
      "VaultClosed",
      "VaultCloseCall",
    ]);
    const before = contentsOf(folder);
    expect(before["project.yaml"].replace(/(?<=value\)"\]\n).*(?=\n# Policies)/s, "")).toBe(
      `${MANIFEST}\n# Policies.\nreindex: { manual: wipe }\n`,
    );
    await importAbi(folder, vault);
    expect(contentsOf(folder)).toEqual(before);
  });

  test.each([
    ["project.ts", SCRIPT_FILES],
    ["project.json", { "project.json": JSON.stringify(parse(MANIFEST), undefined, 2) }],
  ])("adds to a %s", async (_, files) => {
    const folder = projectWith(files);
    await importAbi(folder, vault);
    expect(await handlersOf(folder)).toEqual([[VAULT, "handleVaultOpened", "handleVaultClosed"]]);
  });

  test("asks which chain of several", async () => {
    const folder = projectWith({
      "a.yaml": onChain(1),
      "b.yaml": onChain(137),
      "multichain.yaml": multiChain("a.yaml", "b.yaml"),
    });
    await expect(importAbi(folder, vault)).rejects.toThrow("--chain-id");
    await importAbi(folder, { ...vault, chainId: "polygon" });
    expect([await handlersOf(folder, 0), await handlersOf(folder, 1)]).toMatchObject([
      [],
      [[VAULT, "handleVaultOpened", "handleVaultClosed"]],
    ]);
  });

  test("adds to the EVM chain where one of another family is listed first", async () => {
    const zone = "schema: { file: ./schema.graphql }\nrunner: { node: { name: '@subql/node-cosmos' } }\n";
    const folder = projectWith({
      "a.yaml": `${zone}network: { chainId: zone-1 }\ndataSources: []\n`,
      "b.yaml": onChain(137),
      "multichain.yaml": multiChain("a.yaml", "b.yaml"),
    });
    await importAbi(folder, vault);
    expect(await handlersOf(folder, 1)).toEqual([[VAULT, "handleVaultOpened", "handleVaultClosed"]]);
  });

  test("finds names that are free in the schema, in SQL and in the API", async () => {
    const folder = projectWith({ "project.yaml": MANIFEST, "schema.graphql": "type Erc20Paid @entity { id: ID! }" });
    const long = "A".repeat(70);
    const events = [
      "Paid()",
      "Fee()",
      "Fees()",
      "FeeFilter()",
      `${long}1(uint8 ${long}1, uint8 ${long}2)`,
      `${long}2()`,
    ];
    await importAbi(folder, {
      ...vault,
      abiPath: abiFile(parseAbi(events.map((event) => `event ${event}`)), "Other.json"),
      abiName: "Erc20",
    });
    const { model, chains } = await load(folder);
    expect(model.entities).toHaveLength(7);
    expect(chains[0].dataSources[1].abiName).toBe("Erc20V2");
  });

  test.each([
    ["an unknown event", {}, { events: "Opend" }, 'Did you mean "Opened"?'],
    ["an ABI without events", {}, { abiPath: abiFile([]) }, "has no event to store"],
    ["a bad address", {}, { address: "0x12" }, "is not an address"],
    ["other code in the handlers' place", { "src/mappings/VaultHandlers.ts": "export {};" }, {}, "holds other code"],
    ["a mistake in the schema", { "schema.graphql": "type A @entity { n: Int }" }, {}, "Nothing was changed"],
    [
      "a list that the script replaces",
      {
        ...SCRIPT_FILES,
        "project.ts": edit(SCRIPT, ["export default", "project.dataSources.length = 1;\nexport default"]),
      },
      {},
      "cannot be added to",
    ],
  ])("%s changes nothing", async (_, files, options, message) => {
    const folder = projectWith({ "project.yaml": MANIFEST, ...files });
    const before = contentsOf(folder);
    await expect(importAbi(folder, { ...vault, ...options })).rejects.toThrow(message);
    expect(contentsOf(folder)).toEqual(before);
  });
});

describe("the first block", () => {
  async function firstBlockWith(answers: Record<string, (params: string[]) => unknown>) {
    const honest: typeof answers = {
      eth_getCode: ([, block]) => (block === "latest" || Number(block) >= 77 ? "0x6000" : "0x"),
      eth_getBlockByNumber: () => ({ transactions: [{ from: OTHER, nonce: "0x9" }] }),
      eth_getTransactionCount: () => "0x9",
      eth_getLogs: () => [],
      ...answers,
    };
    const server = await serveChain(new TestChain({ chainId: 1, head: 200 }), {
      override: ({ method, params }) => honest[method]?.(params as string[]),
    });
    return findFirstBlock("1", [{ url: server.url }], VAULT).finally(() => server.close());
  }

  test("is the first with the contract's code", async () => {
    expect(await firstBlockWith({})).toBe(77);
  });

  test("is not guessed from a node that has pruned its state, whether it says so or not", async () => {
    const pruned = ([, block]: string[]) => {
      if (block === "latest") return "0x6000";
      throw new Refusal(-32000, "missing trie node");
    };
    expect(await firstBlockWith({ eth_getCode: pruned })).toBeUndefined();
    expect(await firstBlockWith({ eth_getTransactionCount: () => "0x0" })).toBeUndefined();
    expect(await firstBlockWith({ eth_getLogs: () => [{}] })).toBeUndefined();
  });

  test("of an address without code is an error", async () => {
    await expect(firstBlockWith({ eth_getCode: () => "0x" })).rejects.toThrow(`Chain 1 has no contract at ${VAULT}`);
  });
});

describe("init", () => {
  const choices = {
    template: "erc20" as const,
    networks: ["Ethereum", "8453"],
    endpoints: [],
    addresses: [],
    startBlocks: [],
  };

  test("gives each of several chains a manifest and a node, and keeps keys in .env", async () => {
    const folder = writeFiles({ ".gitignore": "notes\n" });
    const endpoints = ["https://a.invalid/v2/hush0123456789", "http://127.0.0.1:1"];
    await initProject({ ...choices, folder, endpoints, addresses: [VAULT, OTHER], startBlocks: [5, 6] });
    expect((await load(folder)).chains).toMatchObject([
      {
        chainId: "1",
        endpoints: [{ url: endpoints[0] }],
        dataSources: [{ address: VAULT, startBlock: 5 }],
        ignored: [],
      },
      { chainId: "8453", endpoints: [{ url: endpoints[1] }], dataSources: [{ address: OTHER, startBlock: 6 }] },
    ]);
    const files = contentsOf(folder);
    expect(Object.keys(files).filter((name) => files[name].includes("hush"))).toEqual([".env"]);
    expect(files[".gitignore"].split("\n")).toEqual(expect.arrayContaining(["notes", ".env"]));
    const { services } = parse(readFileSync(join(folder, "docker-compose.yml"), "utf8"), { merge: true });
    expect(services["node-base"].command).toEqual(
      services["node-ethereum"].command.with(1, "-f=/project/project-base.yaml"),
    );
    expect(services["node-base"].command).toContain("--multi-chain");
  });

  test("learns the chain from any kind of endpoint, and shows none of its keys when it cannot", async () => {
    const server = await serveChain(new TestChain({ chainId: 8453, head: 1 }));
    onTestFinished(server.close);
    const withLogin = `${server.url.replace("//", "//someone:hush@")}/v2/k3y`;
    const init = (folder: string, url: string) => initProject({ ...choices, folder, networks: [], endpoints: [url] });
    for (const url of [server.url, server.wsUrl, withLogin]) {
      const folder = writeFiles({});
      await init(folder, url);
      expect((await load(folder)).chains).toMatchObject([{ chainId: "8453", endpoints: [{ url }] }]);
    }
    server.options.intercept = () => ({ status: 401, body: "Nobody at /v2/k3y has the password hush" });
    const { message } = await init(writeFiles({}), withLogin).catch((error) => error);
    expect(message).toMatch(/did not tell its chain id.*Nobody at/s);
    expect(message).not.toMatch(/hush|k3y/);
  });

  test.each([
    [{ "src/index.ts": "mine" }, {}, "already exists"],
    [{}, { networks: ["nowhere"] }, 'No chain is known as "nowhere"'],
    [{}, { networks: ["1", "mainnet"] }, "named twice"],
    [{}, { addresses: [VAULT] }, "one for each chain"],
  ])("mistake %# writes nothing", async (files, options, message) => {
    const folder = writeFiles(files);
    await expect(initProject({ ...choices, folder, ...options })).rejects.toThrow(message);
    expect(contentsOf(folder)).toEqual(files);
  });
});
