import type { Command } from "commander";
import { booleanFlag, choiceFlag, listFlag, numberFlag } from "../flags.js";
import { addProjectFlags } from "../node-flags.js";
import type { ExportFlags } from "../run-export.js";

export function registerExport(program: Command): void {
  // As for a command that destroys, an unknown flag is refused: without it, other rows would be written.
  addProjectFlags(program.command("export"), { destroys: true })
    .description("write entities to CSV or Parquet files, from one snapshot")
    .option("-o, --out <folder>", "where to write a file for each entity", "export")
    .addOption(choiceFlag("--format <format>", "kind of file", ["csv", "parquet"]).default("csv"))
    .addOption(listFlag("--entity <name>", "an entity to write (default: all); may be repeated"))
    .addOption(numberFlag("--block-height <height>", "write the rows as of this block").conflicts("timestamp"))
    .option("--timestamp <time>", "write the rows as of this time: a date, in UTC unless it says, or Unix ms")
    .addOption(booleanFlag("--overwrite", "replace files of the same names"))
    .action(async (flags: ExportFlags) => (await import("../run-export.js")).runExport(flags));
}
