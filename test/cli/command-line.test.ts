import { readFileSync } from "node:fs";
import { Command } from "commander";
import { expect, test } from "vitest";
import { normalizeArguments } from "../../src/cli/arguments.js";
import { addIndexingFlags, addProjectFlags, nodeSettings } from "../../src/cli/node-flags.js";
import { progressLines } from "../../src/cli/progress.js";
import { idleStatus } from "../../src/service/report.js";
import { runCli } from "../support/cli.js";

function parse(line: string[]) {
  const program = new Command();
  const commands = ["node", "reindex"].map((name) => addIndexingFlags(addProjectFlags(program.command(name))));
  const words = normalizeArguments(program, line);
  const command = commands.find((candidate) => candidate.name() === words[0]) as Command;
  command.parseOptions(words.slice(1));
  return { name: command.name(), flags: command.opts(), settings: nodeSettings(command.opts(), "app") };
}

test("flags are read as SubQuery's node reads them", () => {
  const { name, flags } = parse(["", "-f=/app", "--dbSchema", "test", "--multichain", "--unfinalized-blocks=False"]);
  expect(name).toBe("node");
  expect(flags).toMatchObject({ subquery: ["/app"], dbSchema: "test", multiChain: true, unfinalizedBlocks: false });
  expect(parse(["-f", ".", "reindex"]).name).toBe("reindex");
  expect(parse(["node", "reindex", "-f=."]).name).toBe("reindex");
  expect(parse(["node", "project.yaml"]).flags.subquery).toEqual(["project.yaml"]);
});

test.each([
  [["--historical=false"], { history: "off" }],
  [["--no-historical"], { history: "off" }],
  [["--disable-historical"], { history: "off" }],
  [["--historical", "timestamp"], { history: "time" }],
  [["--no-cache"], { cache: undefined }],
  [["--cache-dir="], { cache: { folder: undefined } }],
  [["--history-retention=2d"], { retention: { amount: 172_800, isDuration: true } }],
])("%s", (line, settings) => {
  expect(parse(line).settings).toMatchObject(settings);
});

test("a bad value is refused by the name that it was given under", async () => {
  const [stray, flag, variable, version] = await Promise.all([
    runCli(["node", "--db-schema=my", "app"]),
    runCli(["node", "--port=80a"]),
    runCli(["node"], { env: { SUBQL_NODE_MULTI_CHAIN: "maybe" } }),
    runCli(["--version"]),
  ]);
  expect(stray).toEqual({ status: 1, output: expect.stringContaining("belongs to no flag") });
  expect(flag).toEqual({ status: 1, output: expect.stringMatching(/--port.*whole number/) });
  expect(variable).toEqual({
    status: 1,
    output: "Error: [bad-setting] SUBQL_NODE_MULTI_CHAIN is not valid. Write true or false.\n",
  });
  expect(version.output.trim()).toBe(JSON.parse(readFileSync("package.json", "utf8")).version);
});

test("a chain's line has its share, rate and time left, and says what it waits for", () => {
  const moving = { state: "backfilling", targetHeight: 21_000, eventsPerSecond: 1234.4, blocksPerSecond: 100 } as const;
  expect(
    progressLines([
      { ...idleStatus("1", 1001, 6000), ...moving },
      { ...idleStatus("137", 1, 0), state: "starting", waitingFor: "an\u001b endpoint" },
      { ...idleStatus("10", 1, 50), state: "following", targetHeight: 50, headUnknown: true },
    ]),
  ).toEqual([
    "  1 ████░░░░░░░░░░░░  25%  6,000/21,000  1,234 events/s  2m 30s left",
    "137 ················   ?%  0  starting",
    "    waiting for an  endpoint",
    " 10 ················   ?%  50  0 events/s  following",
  ]);
});
