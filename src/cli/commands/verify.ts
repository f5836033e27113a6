import type { Command } from "commander";
import { booleanFlag, listFlag, numberFlag } from "../flags.js";
import type { VerifyFlags } from "../run-verify.js";

export function registerVerify(program: Command): void {
  program
    .command("verify")
    .description("check that the endpoints and the cache leave out no events")
    .addOption(listFlag("-f, --subquery <path>", "project folder or manifest; later files override earlier ones"))
    .addOption(listFlag("-e, --env-file <file>", "further variables, as in .env; may be repeated"))
    .option("--chain-id <id>", "the chain to check (default: each one)")
    .addOption(numberFlag("--from <height>", "first block (default: the project's first)"))
    .addOption(numberFlag("--to <height>", "last block (default: the newest final one)"))
    .addOption(numberFlag("--samples <count>", "places in the range to look at", 1).default(100).conflicts("full"))
    .addOption(booleanFlag("--full", "compare every block"))
    .option("--against <url>", "another endpoint to compare with (default: the blocks' receipts)")
    .addOption(listFlag("--network-endpoint <url>", "RPC endpoint in place of the manifest's; may be repeated"))
    .addOption(listFlag("--network-endpoint-config <json>", "settings of the endpoint in the same position"))
    .option("--cache-dir <folder>", "where chain data is kept (default: .chainloom/cache in the project)")
    .action(async (flags: VerifyFlags) => (await import("../run-verify.js")).verify(flags));
}
