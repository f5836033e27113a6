import type { Command } from "commander";
import { booleanFlag, listFlag, numberFlag } from "../flags.js";
import { addProjectFlags } from "../node-flags.js";
import type { MaintenanceFlags } from "../run-maintenance.js";

export function registerMaintenance(program: Command): void {
  function add(name: string, action: "status" | "reindex" | "forceClean", description: string): Command {
    const destroys = action !== "status";
    const command = addProjectFlags(program.command(name), { destroys }).description(description);
    if (destroys) command.addOption(booleanFlag("--dry-run", "say what would go, and change nothing"));
    return command.action(async (flags: MaintenanceFlags) => {
      const run = await import("../run-maintenance.js");
      await run[action](flags);
    });
  }
  add("status", "status", "show each chain's progress, and the database's deployments and names")
    .addOption(booleanFlag("--all", "only list the deployments and names"))
    .addOption(booleanFlag("--json", "print it as JSON"));
  add("reindex", "reindex", "take a chain back to a block, or wipe the schema, so that it is indexed again")
    .addOption(numberFlag("--targetHeight <height>", "the last block to keep"))
    .option("--chain-id <id>", "the chain to take back, where there are several")
    .addOption(listFlag("--forget-effect <name>", "drop the stored answers of this effect; may be repeated"))
    .addOption(booleanFlag("--wipe", "empty every table but the immune ones, and start all chains again"));
  add("force-clean", "forceClean", "remove the schema, but nothing that Chainloom did not create").addOption(
    booleanFlag("--immune", "remove the immune tables too"),
  );
}
