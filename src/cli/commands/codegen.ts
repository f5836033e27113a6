import type { Command } from "commander";
import { addLocation } from "../location-flags.js";
import { printWarnings } from "../printing.js";

export function registerCodegen(program: Command): void {
  addLocation(program.command("codegen"))
    .description("generate entity classes and the types of handler arguments")
    .action(async (location: string | undefined, options: { file?: string }) => {
      const [{ loadWholeProject }, { generateCode }, { shownPath }] = await Promise.all([
        import("../../tooling/whole-project.js"),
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
