import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import * as dagPb from "@ipld/dag-pb";
import { UnixFS } from "ipfs-unixfs";
import { CID } from "multiformats/cid";
import { sha256 } from "multiformats/hashes/sha2";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { loadProject } from "../../../src/project/load.js";
import { fetchDeployment } from "../../../src/tooling/ipfs/deployment.js";
import { publish } from "../../../src/tooling/ipfs/publish.js";
import { BlockSet } from "../../../src/tooling/ipfs/unixfs.js";
import { edit, MANIFEST, multiChain, onChain, projectWith, variable } from "../../project/support.js";
import { runCli, until, writeFiles } from "../../support/cli.js";
import { freePort } from "../../support/postgres-server.js";
import { findProgram } from "../../support/programs.js";

const KEY = "hush0123456789abcdef";
const kubo = findProgram("ipfs", "publishing to Kubo");

const twoChains = (files = {}) =>
  projectWith({
    "multichain.yaml": `# ${KEY}\n${multiChain("a.yaml", "b.yaml")}`,
    "a.yaml": `${edit(MANIFEST, ["http://127.0.0.1:8545", `${variable("RPC_URL")}\n  bypassBlocks: [1, 2, 7]`])}
jobs: { ping: { interval: 5, args: { key: "${variable("API_KEY")}" } } }`,
    "b.yaml": edit(onChain(137), ["http://127.0.0.1:8545", `https://b.invalid/${KEY}`]),
    ".env": `RPC_URL=https://a.invalid/${KEY}\nAPI_KEY=${KEY}\nNETWORK=ethereum\n`,
    "src/index.ts": "export async function handleTransfer() { return process.env.API_KEY; }\n",
    "sql/views/totals.sql": "create view totals as select 1;",
    ...files,
  });
const open = (manifest: string) => loadProject([manifest], { env: { API_KEY: KEY }, endpointsOptional: true });

/** What decides the rows, with each file's content in place of its path. */
async function meaningOf(manifest: string) {
  const { model, chains } = await open(manifest);
  const parts = chains.map(({ chainId, bypassBlocks, dataSources, jobs }) => ({
    chainId,
    bypassBlocks,
    dataSources,
    jobs,
  }));
  const text = JSON.stringify(parts, (key, value) =>
    key === "mappingFile" ? readFileSync(value, "utf8") : key === "file" ? "" : value,
  );
  return { model, chains: JSON.parse(text) };
}

test("a CAR file has no endpoint or secret, the same CID wherever it is made, and gives the project back", async () => {
  const cwd = twoChains();
  const { status, output } = await runCli(["publish", "--silent"], { cwd });
  expect(status, output).toBe(0);
  const ipfsUrl = join(cwd, "deployment.car");
  expect(readFileSync(ipfsUrl, "latin1")).not.toMatch(new RegExp(`hush|\\.invalid|${cwd}`));
  const { cid, members } = await publish([twoChains()], { env: {} });
  expect(output.trim()).toBe(cid);
  expect(readFileSync(join(cwd, ".b-cid"), "utf8")).toBe(members[1].cid);

  const folder = writeFiles({});
  const manifest = await fetchDeployment(`ipfs://${cid}`, { ipfsUrl, folder });
  expect(await meaningOf(manifest)).toEqual(await meaningOf(cwd));
  expect(readFileSync(join(dirname(manifest), "sql/views/totals.sql"), "utf8")).toContain("totals");
  // From here on, what was fetched is enough.
  for (const reference of [`ipfs://${cid}/b.yaml`, `ipfs://${members[1].cid}`]) {
    expect((await open(await fetchDeployment(reference, { folder }))).chains).toMatchObject([
      { chainId: "137", endpoints: [] },
    ]);
  }
});

test.each(["src/index.ts", "sql/views/totals.sql"])("a key that was pasted into %s stops it", async (file) => {
  const folder = twoChains({ [file]: `export const handleTransfer = () => "${KEY}";` });
  const error = await publish([folder], { env: {} }).catch((failure) => failure);
  expect(error.message).toMatch(/holds the value of \w+, so nothing was published/);
  expect(error.message).not.toContain(KEY);
  expect(existsSync(join(folder, "deployment.car"))).toBe(false);
});

test("a template keeps wholeBlock", async () => {
  const template = "templates: [{ name: Pool, wholeBlock: true, mapping: { file: ./dist/index.js, handlers: [] } }]";
  const { cid, carFile } = await publish([projectWith({ "project.yaml": MANIFEST + template })], { env: {} });
  const manifest = await fetchDeployment(`ipfs://${cid}`, { ipfsUrl: carFile, folder: writeFiles({}) });
  expect((await open(manifest)).chains[0].templates).toMatchObject([{ name: "Pool", wholeBlock: true }]);
});

describe("a deployment from a stranger", () => {
  async function fetchFrom(build: (store: BlockSet, file: string) => unknown, tamper = (bytes: Uint8Array) => bytes) {
    const store = new BlockSet();
    const built = build(store, `ipfs://${await store.addFile(Buffer.from("text"))}`);
    const cid = await (built instanceof Promise
      ? built
      : store.addFile(Buffer.from(stringify({ dataSources: [], ...built }))));
    const server = createServer((request, response) => {
      const block = store.blocks.get(new URL(String(request.url), "http://test").searchParams.get("arg") ?? "");
      response.end(block && tamper(block.bytes));
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return fetchDeployment(`ipfs://${cid}`, {
      ipfsUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      folder: writeFiles({}),
    });
  }

  test("must match its CID", async () => {
    await expect(
      fetchFrom(
        () => ({}),
        (bytes) => bytes.with(9, 0),
      ),
    ).rejects.toThrow("does not match that CID");
  });

  test.each<[string, (store: BlockSet, file: string) => unknown, string]>([
    ["a local path", () => ({ schema: { File: "../other.graphql" } }), "only refer to files as ipfs://"],
    [
      "a path after a CID",
      (_, file) => ({ schema: { file: `${file}/../../other` } }),
      "only refer to files as ipfs://",
    ],
    ["a key in disguise", () => ({ schema: { [variable("A:-file")]: "../other.graphql" } }), "cannot have a variable"],
    ["a file outside sql/", (_, file) => ({ files: { "sql/../../other.sql": file } }), "Only files under sql/"],
    [
      "a member outside the folder",
      async (store) => {
        // The importer would not write such a name.
        const Links = [{ Name: "../a.yaml", Hash: await store.addFile(Buffer.from("dataSources: []")) }];
        const bytes = dagPb.encode({ Data: new UnixFS({ type: "directory" }).marshal(), Links });
        const cid = CID.createV0(await sha256.digest(bytes));
        store.blocks.set(String(cid), { cid, bytes });
        return cid;
      },
      "holds no manifest",
    ],
  ])("cannot have %s", async (_, build, message) => {
    await expect(fetchFrom(build)).rejects.toThrow(message);
  });

  test("brings no endpoint, and no other manifest", async () => {
    const file = await fetchFrom(() => ({
      extends: "../a.ts",
      projects: ["../a.ts"],
      network: { chainId: "1", endpoint: "http://a.invalid" },
    }));
    expect(parse(readFileSync(file, "utf8"))).toEqual({ dataSources: [], network: { chainId: "1" } });
  });
});

describe.skipIf(!kubo)("with Kubo", () => {
  const env = { ...process.env, IPFS_PATH: writeFiles({}), IPFS_TELEMETRY: "off" };
  const ipfs = (args: string[], input?: Buffer) => execFileSync(kubo, args, { env, input, encoding: "utf8" }).trim();
  let ipfsUrl: string;
  let daemon: ReturnType<typeof spawn>;

  beforeAll(async () => {
    const port = await freePort();
    ipfs(["init", "--profile=test", "--empty-repo"]);
    ipfs(["config", "Addresses.API", `/ip4/127.0.0.1/tcp/${port}`]);
    daemon = spawn(kubo, ["daemon", "--offline"], { env, stdio: "ignore" });
    ipfsUrl = `http://127.0.0.1:${port}`;
    await until(async () => (await fetch(`${ipfsUrl}/api/v0/version`, { method: "POST" })).ok);
  });
  afterAll(() => void daemon?.kill("SIGKILL"));

  test.each([0, 262_144, 262_145, 174 * 262_144 + 1])(
    "a file of %i bytes gets the CID that Kubo gives it",
    async (size) => {
      const content = createHash("shake128", { outputLength: size }).update("seed").digest();
      expect(String(await new BlockSet().addFile(content))).toBe(ipfs(["add", "--quieter", "--only-hash"], content));
    },
  );

  test("an upload is in SubQuery's format, survives garbage collection, and can be fetched", async () => {
    const folder = twoChains({ "src/index.ts": `export const handleTransfer = () => "${"long ".repeat(120_000)}";` });
    const { cid } = await publish([folder], { env: {}, ipfs: `${ipfsUrl}/api/v0` });
    ipfs(["repo", "gc"]);
    expect(ipfs(["ls", cid]).match(/\S+$/gm)).toEqual(["a.yaml", "b.yaml", "multichain.yaml"]);
    const deployment = parse(ipfs(["cat", `${cid}/b.yaml`]));
    expect(Object.keys(deployment)).toEqual(["dataSources", "files", "network", "runner", "schema", "specVersion"]);
    expect(deployment.network).toEqual({ chainId: "137" });
    expect(ipfs(["cat", deployment.schema.file.replace("ipfs://", "")])).toContain("type Transfer");
    const manifest = await fetchDeployment(`ipfs://${cid}`, { ipfsUrl, folder: writeFiles({}) });
    expect(await meaningOf(manifest)).toEqual(await meaningOf(folder));
  });

  test("a CAR file can be imported, and a CIDv1 is read too", async () => {
    const { cid, carFile } = await publish([projectWith({ "project.yaml": MANIFEST })], { env: {} });
    ipfs(["dag", "import", String(carFile)]);
    const again = ipfs(["add", "--quieter", "--cid-version=1"], Buffer.from(ipfs(["cat", cid])));
    const manifest = await fetchDeployment(`ipfs://${again}`, { ipfsUrl, folder: writeFiles({}) });
    expect((await open(manifest)).chains).toMatchObject([{ chainId: "1" }]);
  });

  test("a CID that the node lacks is reported", async () => {
    const cid = await new BlockSet().addFile(Buffer.from("never added"));
    await expect(fetchDeployment(`ipfs://${cid}`, { ipfsUrl, folder: writeFiles({}) })).rejects.toThrow(
      "refused block/get",
    );
  });
});
