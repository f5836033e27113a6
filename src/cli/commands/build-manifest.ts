import type { Command } from "commander";
import { addLocation } from "../location-flags.js";
import { printOutcome } from "../printing.js";

export function registerBuildManifest(program: Command): void {
  addLocation(program.command("build-manifest"))
    .description("write the YAML that a project.ts stands for")
    .action(async (location: string | undefined, flags: { file?: string }) => {
      const { buildManifests } = await import("../../tooling/config/build-manifest.js");
      const changed = await buildManifests(flags.file ?? location ?? ".");
      await printOutcome(
        { changed, notes: [] },
        "The manifests are valid, and none is a script: there is nothing to write.",
      );
    });
}
