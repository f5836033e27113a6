import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { loadProject } from "../../../src/project/load.js";
import { buildManifests } from "../../../src/tooling/config/build-manifest.js";
import { manifestJsonSchema } from "../../../src/tooling/config/json-schema.js";
import { edit, MANIFEST, projectWith, SCRIPT, SCRIPT_FILES, TOKEN, variable } from "../../project/support.js";
import { repositoryRoot, runCli } from "../../support/cli.js";

describe("config", () => {
  const endpoints = `
    - ${variable("RPC_URL")}
    - { url: "https://user:hush1@b.invalid/?key=hush2", headers: { x-key: hush3 } }
    - https://${variable("HOST")}.c.invalid
    - ${variable("SPARE_URL")}`;
  const cwd = projectWith({
    "project.yaml": edit(
      MANIFEST,
      ["http://127.0.0.1:8545", endpoints],
      ["startBlock: 100", `startBlock: ${variable("START:-7")}`],
    ),
    "jobs.yaml": `jobs: { ping: { interval: 5, args: { to: "${variable("HOOK")}", apiKey: hush6 } } }`,
    ".env": "RPC_URL=https://a.invalid/hush4\nHOOK=https://hooks.invalid/hush5\n",
  });
  const run = (...args: string[]) =>
    runCli(["config", ...args, "-f", ".", "-f", "jobs.yaml"], { cwd, env: { HOST: "hush7" } });

  test("export shows what takes effect, and no secret unless asked", async () => {
    const [safe, unsafe] = await Promise.all([run("export"), run("export", "--unsafe")]);
    expect(safe.output).not.toContain("hush");
    expect(parse(safe.output)).toMatchObject({
      network: {
        endpoint: [
          { url: "https://a.invalid/***" },
          { headers: { "x-key": "***" } },
          {},
          { url: variable("SPARE_URL") },
        ],
      },
      dataSources: [{ startBlock: "7", options: { address: TOKEN } }],
      jobs: { ping: { args: { to: variable("HOOK") } } },
    });
    expect(new Set(unsafe.output.match(/hush\d/g)).size).toBe(7);
  });

  test("env lists the variables with their defaults, and not their values", async () => {
    const { output } = await run("env");
    expect(output).toContain("# Required, set in the environment\nHOST=\n# Required, set in a file\nRPC_URL=\n");
    expect(output).toContain("# Required, not set\nSPARE_URL=\n# Optional, not set\nSTART=7\n");
    expect(output).not.toContain("hush");
  });
});

describe("build-manifest", () => {
  test("writes YAML without the values of .env, which means the same as the script", async () => {
    const folder = projectWith({ ...SCRIPT_FILES, ".env": "ENDPOINT=https://a.invalid/hush1,https://b.invalid/hush2" });
    const [fromScript] = (await loadProject([folder], { env: {} })).chains;
    const [file] = await buildManifests(folder);
    expect(readFileSync(file, "utf8")).not.toContain("hush");
    rmSync(join(folder, "project.ts"));
    expect((await loadProject([folder], { env: {} })).chains).toEqual([{ ...fromScript, file }]);
  });

  test("with a .env for each chain, only endpoints and secrets stay placeholders", async () => {
    const files = { ...SCRIPT_FILES, "multichain.yaml": "projects: [one.ts, two.ts]" };
    delete files["project.ts"];
    for (const [id, name] of ["one", "two"].entries()) {
      files[`.env.${name}`] =
        `CHAIN_ID=${id + 1}\nCHAIN_NAME=Chain${name}\nENDPOINT=https://a.invalid/hush${name}\nAPI_KEY=hushed`;
      files[`${name}.ts`] = edit(
        SCRIPT,
        [".env.develop", `.env.${name}`],
        ['"handleTransfer"', '"handle" + process.env.CHAIN_NAME'],
        ['name: "sample"', 'name: process.env.CHAIN_NAME, "x-key": process.env.API_KEY'],
      );
    }
    const texts = (await buildManifests(projectWith(files))).map((file) => readFileSync(file, "utf8"));
    expect(texts.join()).not.toContain("hush");
    expect(texts.map((text) => parse(text))).toMatchObject(
      ["Chainone", "Chaintwo"].map((name) => ({
        name,
        network: { endpoint: [variable("ENDPOINT")] },
        dataSources: [{ mapping: { handlers: [{ handler: `handle${name}` }] } }],
      })),
    );
  });

  test("leaves out a header that the script encoded", async () => {
    const endpoint = '{ "https://a.invalid": { headers: { Authorization: "Basic " + btoa(process.env.LOGIN) } } }';
    const script = edit(SCRIPT, ['process.env.ENDPOINT?.split(",")', endpoint]);
    const [file] = await buildManifests(
      projectWith({ ...SCRIPT_FILES, "project.ts": script, ".env": "LOGIN=me:hush" }),
    );
    expect(readFileSync(file, "utf8")).toContain(`Authorization: ${variable("HEADER_AUTHORIZATION")}`);
  });

  test("does not replace YAML that was written by hand", async () => {
    await expect(buildManifests(projectWith({ ...SCRIPT_FILES, "project.yaml": MANIFEST }))).rejects.toThrow(
      "written by hand",
    );
  });
});

describe("manifest.schema.json", () => {
  const read = (name: string) => readFileSync(join(repositoryRoot, name), "utf8");
  const shipped = JSON.parse(read("manifest.schema.json"));
  const validate = new Ajv({ strict: false }).compile(shipped);

  test("is what `chainloom config schema` prints", async () => {
    expect(shipped).toEqual(JSON.parse(JSON.stringify(await manifestJsonSchema())));
  });

  test("accepts the example project and every example in the manual", () => {
    const examples = [...read("docs/manifest.md").matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
    expect(examples.length).toBeGreaterThan(3);
    for (const text of [MANIFEST, read("project-polygon.yaml"), read("multichain.yaml"), ...examples]) {
      expect(validate(parse(text)) || validate.errors, text).toBe(true);
    }
  });

  test.each([
    ["startBlock: 100", "startBlock: soon"],
    [TOKEN, "0x12"],
    ["topics:", "modulo:"],
    ["ethereum/LogHandler", "log"],
    ["http://127.0.0.1:8545", '{ "http://a.invalid": { sync: { interval: 1 } } }'],
    ["name: sample", "parent: { untilBlock: 5 }"],
  ])("and the loader both refuse %s written as %s", async (from, to) => {
    const text = edit(MANIFEST, [from, to]);
    expect(validate(parse(text))).toBe(false);
    await expect(loadProject([projectWith({ "project.yaml": text })])).rejects.toThrow("project.yaml:");
  });
});
