import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadProject } from "../../src/project/load.js";
import { firstHeight } from "../../src/project/manifest.js";
import {
  edit,
  loadChain,
  MANIFEST,
  multiChain,
  onChain,
  projectWith,
  SCRIPT,
  SCRIPT_FILES,
  TOKEN,
  variable,
} from "./support.js";

const OTHER = `0x${"12".repeat(20)}`;
const load = (files: Record<string, string>, ...paths: string[]) => {
  const folder = projectWith(files);
  return loadProject(paths.length > 0 ? paths.map((path) => join(folder, path)) : [folder], { env: {} });
};

test.skipIf(!process.seteuid)("a project loads from inside a folder that cannot be listed", async () => {
  const outer = projectWith({ "inner/project.yaml": MANIFEST.replaceAll("./", "../") });
  const isRoot = process.geteuid?.() === 0;
  onTestFinished(() => {
    if (isRoot) process.seteuid?.(0);
    chmodSync(outer, 0o700);
  });
  chmodSync(outer, 0o311);
  // Root may list any folder.
  if (isRoot) process.seteuid?.("nobody");
  expect((await loadProject([join(outer, "inner")], { env: {} })).root).toBe(join(outer, "inner"));
});

describe("several chains", () => {
  const members = { "a.yaml": onChain(1), "b.yaml": onChain(137), "multichain.yaml": multiChain("a.yaml", "b.yaml") };

  test.each(["multichain.yaml", "subquery-multichain.yaml"])(
    "a folder with a %s gives all its members",
    async (name) => {
      const project = await load({
        "project.yaml": onChain(1),
        "b.yaml": onChain(137),
        [name]: multiChain("project.yaml", "b.yaml"),
      });
      expect(project.chains.map(({ chainId }) => chainId)).toEqual(["1", "137"]);
      expect(project.multiChainFile).toBe(join(project.root, name));
    },
  );

  test("a member in a folder of its own has the project's root and .env, also when opened alone", async () => {
    const files = {
      "multichain.yaml": multiChain("chains/a.yaml"),
      "chains/a.yaml": MANIFEST.replaceAll("./", "../"),
      ".env": "A=1",
    };
    const project = await load(files, "chains/a.yaml");
    expect(project.env).toEqual({ A: "1" });
    expect(project.chains[0].schemaFile).toBe(join(project.root, "schema.graphql"));
  });

  test.each([
    [{ "b.yaml": onChain(1) }, /b\.yaml:6:3: network\.chainId: .*a\.yaml is for chain 1 too/],
    [
      { "b.yaml": edit(onChain(137), ["schema.graphql", "other.graphql"]) },
      /b\.yaml:4:3: schema\.file: .* share one schema/,
    ],
    [
      { "multichain.yaml": multiChain("a.yaml", "c.yaml") },
      /multichain\.yaml:5:5: projects\[1\]: .*c\.yaml does not exist/,
    ],
    [
      { "multichain.yaml": `${multiChain("a.yaml")}immuneTables: [Transfer]` },
      /immuneTables: A node reads only its own/,
    ],
  ])("disagreement %# is refused", async (files, message) => {
    await expect(load({ ...members, ...files })).rejects.toThrow(message);
  });

  test("an overlay is for all of them, unless it names a chain", async () => {
    const overlays = {
      "all.yaml": "network: { finalityDepth: 5 }",
      "one.yaml": "network: { chainId: 137, endpoint: ws://b.invalid }",
    };
    const { chains } = await load({ ...members, ...overlays }, ".", "all.yaml", "one.yaml");
    expect(chains.map(({ finalityDepth, endpoints }) => [finalityDepth, endpoints[0].url])).toEqual([
      [5, "http://127.0.0.1:8545"],
      [5, "ws://b.invalid"],
    ]);
    await expect(
      load({ ...members, "x.yaml": "network: { endpoint: ws://b.invalid }" }, ".", "x.yaml"),
    ).rejects.toThrow("Add its chainId");
  });
});

test("overlays merge in order, and their mistakes and paths are their own", async () => {
  const files = {
    "project.yaml": edit(MANIFEST, ["http://127.0.0.1:8545", `{ ${variable("UNSET")}: null }`]),
    "first.yaml": "name: first\nnetwork: { endpoint: { ws://first.invalid: null }, finalityDepth: 1 }",
    "deploy/second.yaml": "name: second\nschema: { file: ../schema.graphql }\nnetwork: { finalityDepth: null }",
    "bad.yaml": "\nnetwork: { finalityDepth: deep }",
  };
  const [chain] = (await load(files, "project.yaml", "first.yaml", "deploy/second.yaml")).chains;
  expect(chain).toMatchObject({ name: "second", chainId: "1", endpoints: [{ url: "ws://first.invalid" }] });
  expect(chain.finalityDepth).toBeUndefined();
  await expect(load(files, ".", "first.yaml", "bad.yaml")).rejects.toThrow("bad.yaml:2:12: network.finalityDepth");
});

test("a chain starts at its earliest source, and at block 1 while it has none", async () => {
  expect(firstHeight(await loadChain(MANIFEST))).toBe(100);
  expect(firstHeight(await loadChain(edit(MANIFEST, [/^dataSources:.*/ms, "dataSources: []"])))).toBe(1);
});

describe("variables", () => {
  test("the shell outranks .env, which outranks the default, and an empty value is none", async () => {
    const manifest = edit(MANIFEST, ["startBlock: 100", `startBlock: ${variable("START:-1")}`]);
    const startOf = async (env: Record<string, string>, file: string) =>
      (await loadChain(manifest, { env }, { ".env": file })).dataSources[0].startBlock;
    expect(await startOf({ START: "3" }, "START=2")).toBe(3);
    expect(await startOf({ START: "" }, "START=2")).toBe(2);
    expect(await startOf({}, "START=")).toBe(1);
  });

  test.each([
    ["startBlock: 100", "startBlock: @", "dataSources[0].startBlock"],
    ["startBlock: 100", "startBlock: 100\n    endBlock: @", "dataSources[0].endBlock"],
    ['chainId: "1"', 'chainId: "1"\n  finalityDepth: @', "network.finalityDepth"],
    ["http://127.0.0.1:8545", "{ url: http://127.0.0.1:8545, rateLimit: @ }", "rateLimit"],
  ])("an empty one does not stand for the default, unless it is marked optional: %#", async (from, to, field) => {
    const loadWith = (written: string) =>
      loadChain(edit(MANIFEST, [from, to.replace("@", variable(written))]), {}, { ".env": "NUMBER=" });
    const refusal = loadWith("NUMBER");
    await expect(refusal).rejects.toThrow(/project\.yaml:\d+:\d+: /);
    await expect(refusal).rejects.toThrow(`${field}: NUMBER is set but empty`);
    expect((await loadWith("NUMBER:-")).chainId).toBe("1");
  });

  test("an empty one leaves an endpoint out, and reaches a job as it is", async () => {
    const manifest = edit(MANIFEST, ["http://127.0.0.1:8545", `[${variable("EMPTY")}, ws://b.invalid]`]);
    const job = `jobs: { tidy: { interval: 5, args: { prefix: ${variable("EMPTY")} } } }`;
    expect(await loadChain(`${manifest}\n${job}`, { env: { EMPTY: "" } })).toMatchObject({
      endpoints: [{ url: "ws://b.invalid" }],
      jobs: [{ args: { prefix: "" } }],
    });
  });

  test("a value stays text, whatever is in it", async () => {
    const NAME = `x"\nreindex: { manual: wipe } # $& ${variable("OTHER")}`;
    const chain = await loadChain(
      edit(MANIFEST, ["name: sample", `name: ${variable("NAME")} $${variable("KEPT")} # ${variable("UNSET")}`]),
      { env: { NAME } },
    );
    expect(chain).toMatchObject({ name: `${NAME} ${variable("KEPT")}`, reindex: {} });
  });
});

describe("templates with placeholders", () => {
  const shared = `schema: { file: ../schema.graphql }
templates:
  token:
    options: { abi: erc20, address: <address> }
    assets: { erc20: { file: ../abis/erc20.json } }
    mapping:
      file: ../dist/index.js
      handlers: [{ kind: ethereum/LogHandler, handler: handle<kind>, filter: { topics: [Transfer] } }]`;
  const using = (source: string) =>
    loadChain(
      `extends: shared/base.yaml\nnetwork: { chainId: 1, endpoint: "http://a.invalid" }\ndataSources:\n  - ${source}`,
      {},
      { "shared/base.yaml": shared },
    );

  test("one definition in a shared file serves several contracts", async () => {
    const chain = await using(
      `{ template: token, startBlock: 7, values: [{ address: ${TOKEN}, kind: Coin }, { address: ${OTHER}, kind: Share }] }`,
    );
    expect(chain.dataSources).toMatchObject([
      {
        startBlock: 7,
        address: TOKEN.toLowerCase(),
        mappingFile: join(chain.root, "dist/index.js"),
        handlers: [{ name: "handleCoin" }],
      },
      { startBlock: 7, address: OTHER, handlers: [{ name: "handleShare" }] },
    ]);
    expect(chain.templates).toEqual([]);
  });

  test.each([
    ["{ template: tokn }", 'Did you mean "token"?'],
    ["{ template: token, values: { kind: A } }", "<address> has no value"],
    [`{ template: token, values: { address: ${OTHER}, kind: A, start: 1 } }`, "no placeholder <start>"],
    ["{ template: token, values: { address: 0x12, kind: A } }", /project\.yaml:4:34: .*Expected an address/],
  ])("%s is refused", async (source, message) => {
    await expect(using(source)).rejects.toThrow(message);
  });

  test("a file cannot extend itself", async () => {
    await expect(load({ "project.yaml": "extends: b.yaml", "b.yaml": "extends: project.yaml" })).rejects.toThrow(
      "would extend itself",
    );
  });
});

describe("project.ts", () => {
  test("runs with no packages installed, gives what its YAML gives, and leaves no trace", async () => {
    const folder = projectWith({ ...SCRIPT_FILES, "same.yaml": MANIFEST });
    const before = readdirSync(folder);
    const [fromScript] = (await loadProject([folder], { env: {} })).chains;
    const [fromYaml] = (await loadProject([join(folder, "same.yaml")])).chains;
    expect(fromScript).toEqual({ ...fromYaml, file: join(folder, "project.ts") });
    expect(readdirSync(folder)).toEqual(before);
    expect(process.env.ENDPOINT).toBeUndefined();
  });

  test("sees .env above the shell, as in SubQuery", async () => {
    const folder = projectWith({ ...SCRIPT_FILES, ".env": "CHAIN_ID=10" });
    expect((await loadProject([folder], { env: { CHAIN_ID: "5" } })).chains[0].chainId).toBe("10");
  });

  test("is read in place of YAML that was generated from it, but not of other YAML", async () => {
    const chainIdWith = async (yaml: string) =>
      (await load({ ...SCRIPT_FILES, "project.yaml": yaml }, "project.yaml")).chains[0].chainId;
    expect(await chainIdWith(`# // Auto-generated , DO NOT EDIT\n${onChain(5)}`)).toBe("1");
    expect(await chainIdWith(onChain(5))).toBe("5");
  });

  test.each([
    ["startBlock: 100", "startBlock: -1", "project.ts:17:7: dataSources[0].startBlock: Expected a whole number"],
    ["startBlock: 100", "startBlock: 100 100", "project.ts:17:23: Expected"],
    ["export default project;", "", "exports no manifest"],
    ["const project", 'throw new Error("no key"); const project', "failed when it was run: no key"],
  ])("%s written as %s is refused", async (from, to, message) => {
    await expect(load({ ...SCRIPT_FILES, "project.ts": edit(SCRIPT, [from, to]) })).rejects.toThrow(message);
  });
});

test.each([
  [`env: ["\${PRICE_KEY}"]`, "Write PRICE_KEY alone"],
  ["env: [PRICE_KEY=hush]", "Expected only a variable's name"],
  [`parent: { reference: Qm${"a".repeat(43)}, untilBlock: 5 }`, "not a whole CID"],
])("%s is refused", (line, message) => expect(loadChain(`${line}\n${MANIFEST}`)).rejects.toThrow(message));
