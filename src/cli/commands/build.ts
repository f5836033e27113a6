import type { Command } from "commander";
import { addLocation } from "../location-flags.js";
import { printWarnings } from "../printing.js";

interface BuildFlags {
  file?: string;
  output?: string;
  typeCheck: boolean;
  silent?: boolean;
}

export function registerBuild(program: Command): void {
  addLocation(program.command("build"))
    .description("bundle the handlers, and check their types if TypeScript is installed")
    .option("-o, --output <folder>", "folder to build into (default: the one that mapping.file names)")
    .option("--no-type-check", "only bundle")
    .option("-s, --silent", "print only warnings and errors")
    .action(async (location: string | undefined, flags: BuildFlags) => {
      const [{ loadWholeProject }, { buildProject }, { shownPath }] = await Promise.all([
        import("../../tooling/whole-project.js"),
        import("../../tooling/build/build.js"),
        import("../../project/text-file.js"),
      ]);
      const { files, typeChecked, warnings } = await buildProject(
        await loadWholeProject(flags.file ?? location),
        flags,
      );
      printWarnings(warnings);
      if (flags.silent) return;
      const check = typeChecked
        ? " Types checked."
        : flags.typeCheck
          ? " Install typescript to have types checked."
          : "";
      process.stdout.write(`Built ${files.map(shownPath).join(", ")}.${check}\n`);
    });
}
