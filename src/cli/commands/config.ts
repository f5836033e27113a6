import type { Command } from "commander";
import { listFlag } from "../flags.js";

export interface ManifestFlags {
  file?: string[];
  envFile?: string[];
}

/** The project, its overlays and further files of variables. */
export function addManifestFlags(command: Command): Command {
  return command
    .argument("[location]", "the project's folder or manifest (default: the current folder)")
    .addOption(listFlag("-f, --file <path>", "the same as the location; further ones are merged over it in order"))
    .addOption(listFlag("-e, --env-file <path>", "a file of variables, read after .env"));
}

export function manifestPaths(location: string | undefined, { file = [] }: ManifestFlags): string[] {
  return location ? [location, ...file] : file;
}

export function registerConfig(program: Command): void {
  const config = program.command("config").description("show the configuration");
  const views = [
    ["export", "print each chain's manifest as it takes effect, with secrets hidden", "exportConfig"],
    ["env", "list the variables that the manifests use, with their defaults", "listVariables"],
  ] as const;
  for (const [name, description, view] of views) {
    addManifestFlags(config.command(name))
      .description(description)
      .option("--unsafe", "show the real values, secrets included")
      .action(async (location: string | undefined, flags: ManifestFlags & { unsafe?: boolean }) => {
        const show = await import("../../tooling/config/show.js");
        const options = { envFiles: flags.envFile, unsafe: flags.unsafe };
        process.stdout.write(await show[view](manifestPaths(location, flags), options));
      });
  }
  config
    .command("schema")
    .description("print the JSON Schema of manifests")
    .action(async () => {
      const { manifestJsonSchema } = await import("../../tooling/config/json-schema.js");
      process.stdout.write(`${JSON.stringify(manifestJsonSchema(), undefined, 2)}\n`);
    });
}
