import type { Command } from "commander";
import { ChainloomError } from "../../common/errors.js";
import { asService, listFlag } from "../flags.js";
import type { IndexingFlags } from "../node-flags.js";

export function registerTest(program: Command): void {
  const command = program
    .command("test")
    .description("run the project's subqlTest cases on real blocks")
    .addOption(listFlag("-f, --subquery <path>", "project folder or manifest"))
    .addOption(listFlag("--network-endpoint <url>", "RPC endpoint in place of the manifest's"))
    .addOption(listFlag("--network-endpoint-config <json>", "its settings"));
  asService(command, "SUBQL_NODE").action(runTests);
}

async function runTests(flags: IndexingFlags): Promise<void> {
  const [{ projectLoader }, { runCases }, { log }, { hideSecrets }] = await Promise.all([
    import("../open-project.js"),
    import("../../tooling/testing/cases.js"),
    import("../../common/log.js"),
    import("../../common/secrets.js"),
  ]);
  const load = await projectLoader(flags);
  let [passed, failed] = [0, 0];
  for await (const { name, problems } of runCases(await load(), log)) {
    if (problems.length === 0) passed++;
    else failed++;
    const details = problems.map((problem) => `${problem.replace(/^/gm, "  ")}\n`).join("");
    process.stdout.write(hideSecrets(`${problems.length === 0 ? "PASS" : "FAIL"} ${name}\n${details}`));
  }
  if (failed > 0) throw new ChainloomError("tests-failed", `${failed} of ${passed + failed} tests failed.`);
  const none = 'No tests were found. Call subqlTest in src/test/*.test.ts, and run "chainloom build".';
  process.stdout.write(`${passed === 0 ? none : `${passed} of ${passed} tests passed.`}\n`);
}
