import { expect, test } from "vitest";
import { hideSecrets } from "../../../../src/common/secrets.js";
import { checkProject } from "../../../../src/project/load.js";
import { readProjectFiles } from "../../../../src/project/reading/files.js";
import { exportConfig } from "../../../../src/tooling/config/show.js";
import { leakCheck } from "../../../../src/tooling/ipfs/leaks.js";
import { edit, loadChain, MANIFEST, projectWith, variable } from "../../../project/support.js";

const TOKEN = "0f8e2a77-61c3-4b5d-8e90-2c7a4d1b6f53";
const withLine = (line) => edit(MANIFEST, ["  endpoint:", `  ${line}\n  endpoint:`]);
const hosted = { service: "hypersync", url: "https://1.hypersync.xyz", token: TOKEN };

test.for([
  [`hypersync: ${TOKEN}`, hosted],
  [`HyperSync: ${variable("ENVIO_API_TOKEN")}`, hosted],
  [`hypersync: { url: "http://127.0.0.1:9", token: ${TOKEN} }`, { ...hosted, url: "http://127.0.0.1:9" }],
  ["portal: ethereum-mainnet", { service: "portal", url: "https://portal.sqd.dev/datasets/ethereum-mainnet" }],
  [`hypersync: ${variable("UNSET:-")}`, undefined],
  ["portal: false", undefined],
])("%s", async ([line, expected]) => {
  const { network, ignored } = await loadChain(withLine(line), { env: { ENVIO_API_TOKEN: TOKEN } });
  expect(network).toEqual(expected && { bulk: [expected] });
  expect(ignored).toEqual([]);
  expect(hideSecrets(`${TOKEN} ethereum-mainnet`)).toBe("*** ethereum-mainnet");
});

test.for([
  ["hypersync: true", /network.hypersync.*Give your API token/s],
  ["portal: true", /network.portal.*name of the chain's dataset/s],
  ["portal: ftp://127.0.0.1", /starts with http/],
  ["hypersync: Bearer abcdef", /The token has a space/],
  [`hypersync: ${variable("UNSET")}`, /UNSET is not set/],
])("%s is refused", async ([line, message]) => {
  await expect(loadChain(withLine(line))).rejects.toThrow(message);
});

test("a command that reads no chain needs no token", async () => {
  const chain = await loadChain(withLine(`hypersync: ${variable("UNSET")}`), { endpointsOptional: true });
  expect(chain.network).toBeUndefined();
});

test.for([`hypersync: ${TOKEN}`, `portal: { url: base-mainnet, token: ${TOKEN} }`])(
  "the token of %s is neither shown nor published",
  async (line) => {
    const folder = projectWith({ "project.yaml": withLine(line) });
    const shown = await exportConfig([folder], { env: {} });
    expect(shown).toContain("***");
    expect(shown).not.toContain(TOKEN);
    const files = await readProjectFiles([folder], { env: {} });
    const check = leakCheck(files, await checkProject(files, {}));
    expect(() => check(`const token = "${TOKEN}"`, "The bundle")).toThrow(/token of a bulk source/);
    check('const name = "base-mainnet"', "The bundle");
  },
);
