// Types the commands of docs/tutorial.md into a shell. TEST_INSTALLED_BIN names the folder of an installed `chainloom`.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startChain, sumOf } from "../service/support.js";
import { erc20Transfers } from "../support/chain.js";
import { cliFile, repositoryRoot } from "../support/cli.js";
import { freePort } from "../support/postgres-server.js";
import { findProgram } from "../support/programs.js";
import { temporaryFolder } from "./containers.js";

const page = readFileSync(join(repositoryRoot, "docs/tutorial.md"), "utf8");

function folderOfCommand() {
  const folder = temporaryFolder({ chainloom: `#!/bin/sh\nexec node "${cliFile}" "$@"\n` });
  chmodSync(join(folder, "chainloom"), 0o755);
  return folder;
}

/** Test chains with transfers of the page's tokens, from its start blocks on. */
function startChains() {
  const places = [...page.matchAll(/--address (\w+) --start-block (\d+)/g)];
  const starting = [1, 8453].map(async (chainId, at) => {
    const [token, start] = [places[at][1].toLowerCase(), Number(places[at][2])];
    const { chain, endpoint } = await startChain({
      chainId,
      head: start + 40,
      contents: erc20Transfers({ tokens: [token] }),
    });
    return { endpoint: `${endpoint}/a-key-0123456789`, transfers: chain.transfers(start) };
  });
  return Promise.all(starting);
}

const largest = <Row>(rows: Row[], size: (row: Row) => bigint) =>
  rows.toSorted((a, b) => Number(size(b) - size(a))).slice(0, 3);

test.skipIf(!findProgram("curl", "the tutorial"))(
  "the tutorial gives the right answers",
  { timeout: 240_000 },
  async () => {
    const [ethereum, base] = await startChains();
    const receivers = [...new Set(ethereum.transfers.map(({ to }) => to))];
    const received = (id: string) => sumOf(ethereum.transfers.filter(({ to }) => to === id));
    const biggest = largest(ethereum.transfers, ({ value }) => value).map(({ from, to, value }) => ({
      from,
      to,
      value: `${value}`,
    }));
    const volumes = [ethereum, base].map(({ transfers }) => sumOf(transfers));
    const answers = [
      { transfers: { totalCount: ethereum.transfers.length, nodes: biggest } },
      { accounts: { nodes: largest(receivers, received).map((id) => ({ id, received: `${received(id)}` })) } },
      { accounts: { aggregates: { sum: { received: `${volumes[0] + volumes[1]}` } } } },
      { volumes: { nodes: ["1", "8453"].map((chainId, at) => ({ chainId, volume: `${volumes[at]}` })) } },
    ];

    const PORT = String(await freePort());
    const PATH = [
      process.env.TEST_INSTALLED_BIN ?? folderOfCommand(),
      dirname(process.execPath),
      process.env.PATH,
    ].join(delimiter);
    const options = {
      cwd: temporaryFolder(),
      env: { PATH, PORT, ETHEREUM_URL: ethereum.endpoint, BASE_URL: base.endpoint },
    };
    const shell = async (script: string) => (await promisify(execFile)("sh", ["-ec", script], options)).stdout;
    let log = "";
    for (const [, script] of page.matchAll(/^```sh\n(.*?)^```$/gms)) {
      if (script.startsWith("chainloom dev")) {
        const dev = spawn("sh", ["-c", `exec ${script}`], options);
        for (const stream of [dev.stdout, dev.stderr]) stream.on("data", (text) => (log += text));
        const exited = once(dev, "exit");
        onTestFinished(async ({ task }) => {
          if (task.result?.state === "fail") console.error(log);
          dev.kill("SIGKILL");
          await exited;
        });
      } else if (script.startsWith("curl")) {
        const answer = async () => JSON.parse(await shell(script.replace(":3000", `:${PORT}`))).data;
        await expect.poll(answer, { timeout: 60_000, interval: 250 }).toEqual(answers.shift());
      } else {
        options.cwd = (await shell(`${script}pwd`)).trim().split("\n").at(-1);
      }
    }
    expect(answers).toEqual([]);
  },
);
