import type { Command } from "commander";
import { addListenFlags } from "../flags.js";
import { addIndexingFlags, addProjectFlags, type IndexingFlags } from "../node-flags.js";
import { untilStopped } from "../signals.js";

export function registerNode(program: Command): void {
  addListenFlags(addIndexingFlags(addProjectFlags(program.command("node"))))
    .description("index a chain into PostgreSQL")
    .action((flags: IndexingFlags) =>
      untilStopped(async (signal) => {
        const { runNode } = await import("../run-node.js");
        await runNode(flags, signal);
      }),
    );
}
