import { join, resolve } from "node:path";
import type { Command } from "commander";
import type { HistoryMode } from "../../database/types.js";
import type { Project } from "../../project/manifest.js";
import { addLocation } from "../location-flags.js";
import { historyFlag } from "../node-flags.js";
import { printWarnings } from "../printing.js";

interface CodegenFlags {
  file?: string;
  client?: boolean;
  clientDir?: string;
  historical?: HistoryMode;
  multiChain?: boolean;
}

export function registerCodegen(program: Command): void {
  addLocation(program.command("codegen"))
    .description("generate entity classes and the types of handler arguments")
    .option("--client", "also write the API's schema, and typed documents for the operations in graphql/")
    .option("--client-dir <folder>", "where to write them (default: client in the project); implies --client")
    .addOption(historyFlag("for the client, the history that the nodes keep"))
    .option("--multi-chain", "for the client, that the nodes run with --multi-chain")
    .action(async (location: string | undefined, flags: CodegenFlags) => {
      const [{ loadWholeProject }, { generateCode }, { shownPath }] = await Promise.all([
        import("../../tooling/whole-project.js"),
        import("../../tooling/codegen/generate.js"),
        import("../../project/text-file.js"),
      ]);
      const project = await loadWholeProject(flags.file ?? location);
      const { folders, entities, contracts, warnings } = await generateCode(project);
      printWarnings(warnings);
      process.stdout.write(
        `Generated ${folders.map(shownPath).join(", ")} (entities: ${entities}, ABIs: ${contracts}).\n`,
      );
      if (flags.client || flags.clientDir) await writeClient(project, flags);
    });
}

async function writeClient(project: Project, flags: CodegenFlags): Promise<void> {
  const [{ generateClient }, { schemaRequest }, { defaultSchemaName }, { shownPath }] = await Promise.all([
    import("../../tooling/client/client.js"),
    import("../../service/chain-group.js"),
    import("../../service/settings.js"),
    import("../../project/text-file.js"),
  ]);
  const { root } = project;
  const settings = {
    schema: defaultSchemaName(root),
    history: flags.historical,
    multiChain: flags.multiChain ?? false,
  };
  const folder = resolve(flags.clientDir || join(root, "client"));
  const { operations, warnings } = await generateClient(root, schemaRequest(project, settings), folder);
  printWarnings(warnings);
  process.stdout.write(`Generated ${shownPath(folder)} (operations: ${operations}).\n`);
}
