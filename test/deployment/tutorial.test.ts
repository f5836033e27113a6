// Types the commands of docs/tutorial.md into a shell. TEST_INSTALLED_BIN names the folder of an installed `chainloom`.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { encodeAbiParameters, toEventSelector, toFunctionSelector } from "viem";
import { expect, onTestFinished, test } from "vitest";
import { startChain, sumOf } from "../service/support.js";
import { accountAddress, erc20Transfers, word } from "../support/chain.js";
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

const places = [...page.matchAll(/--address (\w+) --start-block=-(\d+)/g)];
const HEAD = 20_000_000;
const words = (...values) => `0x${values.map((value) => word(value).slice(2)).join("")}`;

/** A pair of the page's factory, with one swap that comes before the factory announces it. */
function exchangeLogs() {
  const [token0, token1, pair] = [1, 2, 3].map((n) => accountAddress(9000 + n));
  const log = (address, event, indexed, data) => ({
    address,
    topics: [toEventSelector(event), ...indexed.map(word)],
    data,
  });
  return [
    log(pair, "Sync(uint112,uint112)", [], words(3000, 1000)),
    log(pair, "Swap(address,uint256,uint256,uint256,uint256,address)", [pair, pair], words(150, 0, 0, 40)),
    log(places[2][1].toLowerCase(), "PairCreated(address,address,address,uint256)", [token0, token1], words(pair, 1)),
  ];
}

const call = ({ data }) =>
  data === toFunctionSelector("decimals()") ? word(2) : encodeAbiParameters([{ type: "string" }], ["COIN"]);

/** Test chains with transfers of the page's tokens in their last blocks. */
function startChains() {
  const starting = [1, 8453].map(async (chainId, at) => {
    const [token, start] = [places[at][1].toLowerCase(), HEAD - Number(places[at][2])];
    const transfers = erc20Transfers({ tokens: [token] });
    const contents = (height, context) =>
      height === HEAD - 60
        ? [{ logs: exchangeLogs() }]
        : height > HEAD - 50 || height === start - 1
          ? transfers(height, context)
          : [];
    const { chain, endpoint } = await startChain({ chainId, head: HEAD, contents }, { call });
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
      {
        pairs: {
          nodes: [
            { token0: { symbol: "COIN" }, candles: { nodes: [{ close: `0.${"3".repeat(18)}`, volume0: "1.5" }] } },
          ],
        },
      },
    ];

    const PORT = String(await freePort());
    const PATH = [
      process.env.TEST_INSTALLED_BIN ?? folderOfCommand(),
      dirname(process.execPath),
      process.env.PATH,
    ].join(delimiter);
    const options = {
      cwd: temporaryFolder(),
      env: { PATH, PORT, ETHEREUM_RPC_URL: ethereum.endpoint, BASE_RPC_URL: base.endpoint },
    };
    const shell = async (script: string) => (await promisify(execFile)("sh", ["-ec", script], options)).stdout;
    let log = "";
    let stopDev = async () => {};
    for (const [, script] of page.matchAll(/^```sh\n(.*?)^```$/gms)) {
      if (script.startsWith("chainloom dev")) {
        await stopDev();
        const dev = spawn("sh", ["-c", `exec ${script}`], options);
        for (const stream of [dev.stdout, dev.stderr]) stream.on("data", (text) => (log += text));
        const exited = once(dev, "exit");
        stopDev = async () => {
          dev.kill("SIGKILL");
          await exited;
        };
        onTestFinished(async ({ task }) => {
          if (task.result?.state === "fail") console.error(log);
          await stopDev();
        });
      } else if (script.startsWith("curl")) {
        const answer = async () => JSON.parse(await shell(script.replace(":3000", `:${PORT}`))).data;
        await expect.poll(answer, { timeout: 60_000, interval: 250 }).toEqual(answers.shift());
      } else {
        options.cwd = (await shell(`${script}pwd`)).trim().split("\n").at(-1);
      }
    }
    expect(answers).toEqual([]);

    // In place of `npm install`, which would only make this link and fetch TypeScript.
    await shell(`mkdir node_modules && ln -s "${repositoryRoot}" node_modules/chainloom`);
    await stopDev();
    expect(await shell("node --test")).toMatch(/pass 1\b/);
  },
);
