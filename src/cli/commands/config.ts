import type { Command } from "commander";
import { addManifestFlags, type ManifestFlags, manifestPaths } from "../location-flags.js";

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
      process.stdout.write(`${JSON.stringify(await manifestJsonSchema(), undefined, 2)}\n`);
    });
}
