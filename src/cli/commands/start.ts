import type { Command } from "commander";
import { addApiFlags } from "../api-flags.js";
import { addListenFlags, booleanFlag, numberFlag } from "../flags.js";
import { addIndexingFlags, addProjectFlags } from "../node-flags.js";
import type { StartFlags } from "../run-start.js";
import { untilStopped } from "../signals.js";

function addCommand(program: Command, name: "start" | "dev", description: string): Command {
  return addApiFlags(addListenFlags(addIndexingFlags(addProjectFlags(program.command(name))), "PORT"))
    .description(description)
    .addOption(
      numberFlag("--monitor-port <number>", "also serve a node's /health, /metrics and /admin here", 0, 65_535),
    )
    .action((flags: StartFlags) =>
      untilStopped(async (signal) => {
        const run = await import("../run-start.js");
        await run[name](flags, signal);
      }),
    );
}

export function registerStart(program: Command): void {
  addCommand(program, "start", "build, index every chain and serve the API, all in one")
    .addOption(booleanFlag("--build", "run codegen and build first; --no-build uses the bundle as it is").default(true))
    .option("--name <name>", "serve what is promoted under this name, and not --db-schema itself");
  addCommand(program, "dev", "like start, but build and index again at every save, in a schema of its own");
}
