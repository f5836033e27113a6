import type { Command } from "commander";

/** The project, as an argument or after `-f`. */
export function addLocation(command: Command): Command {
  return command
    .argument("[location]", "the project's folder or manifest (default: the current folder)")
    .option("-f, --file <path>", "the same as the location");
}

export function printWarnings(warnings: string[]): void {
  for (const warning of warnings) process.stderr.write(`${warning.trimEnd()}\n`);
}

export function registerCodegen(program: Command): void {
  addLocation(program.command("codegen"))
    .description("generate entity classes and the types of handler arguments")
    .action(async (location: string | undefined, options: { file?: string }) => {
      const [{ loadWholeProject }, { generateCode }, { shownPath }] = await Promise.all([
        import("../../tooling/codegen/whole-project.js"),
        import("../../tooling/codegen/generate.js"),
        import("../../project/text-file.js"),
      ]);
      const { folders, entities, contracts, warnings } = generateCode(await loadWholeProject(options.file ?? location));
      printWarnings(warnings);
      process.stdout.write(
        `Generated ${folders.map(shownPath).join(", ")} (entities: ${entities}, ABIs: ${contracts}).\n`,
      );
    });
}
