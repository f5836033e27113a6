// How the commands that work on a project's files are told where it is.

import type { Command } from "commander";
import { listFlag } from "./flags.js";

const LOCATION_HELP = "the project's folder or manifest (default: the current folder)";

/** The project, as an argument or after `-f`. */
export function addLocation(command: Command): Command {
  return command.argument("[location]", LOCATION_HELP).option("-f, --file <path>", "the same as the location");
}

export interface ManifestFlags {
  file?: string[];
  envFile?: string[];
}

/** The project, its overlays and further files of variables. */
export function addManifestFlags(command: Command): Command {
  return command
    .argument("[location]", LOCATION_HELP)
    .addOption(listFlag("-f, --file <path>", "the same as the location; further ones are merged over it in order"))
    .addOption(listFlag("-e, --env-file <path>", "a file of variables, read after .env"));
}

export function manifestPaths(location: string | undefined, { file = [] }: ManifestFlags): string[] {
  return location ? [location, ...file] : file;
}
