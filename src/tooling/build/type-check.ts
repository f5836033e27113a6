import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { promisify } from "node:util";
import { ChainloomError, messageOf } from "../../common/errors.js";
import type { ProjectFamily } from "../families.js";
import type { MappingFolders } from "./folders.js";
import { librariesFor } from "./packages.js";
import { checkingConfig } from "./tsconfig.js";

export interface TypeCheck {
  root: string;
  folders: MappingFolders;
  families: ProjectFamily[];
  entries: string[];
  /** The project's own files that the entries import. */
  sources: string[];
  /** The folder of the project's `typescript` package. */
  typescript: string;
}

/** Runs the project's own `tsc`: its command line is all that versions 4 to 7 have in common. Gives warnings. */
export async function checkTypes({
  root,
  folders,
  families,
  entries,
  sources,
  typescript,
}: TypeCheck): Promise<string[]> {
  const { version, bin } = JSON.parse(readFileSync(join(typescript, "package.json"), "utf8"));
  const [major = 0, minor = 0] = String(version).split(".").map(Number);
  const scratch = join(root, ".chainloom/type-check", relative(root, folders.source).replace(/\W/g, "-"));
  mkdirSync(scratch, { recursive: true });

  const mentions = (pattern: RegExp): boolean => sources.some((file) => pattern.test(readFileSync(file, "utf8")));
  const unread = librariesFor(families).filter(
    ({ typesNeededBy }) => typesNeededBy && (major < 5 || !mentions(typesNeededBy)),
  );
  const emptyModule = join(scratch, "empty.d.ts");
  writeFileSync(emptyModule, "export {};\n");
  const overrides = Object.fromEntries(unread.map(({ name }) => [name, [emptyModule]]));

  const configFile = join(scratch, "tsconfig.json");
  const config = checkingConfig({ root, folders, families, entries, version: { major, minor }, overrides });
  writeFileSync(configFile, JSON.stringify(config, undefined, 2));
  try {
    const command = [join(typescript, bin.tsc), "--project", configFile, "--pretty", "false"];
    await promisify(execFile)(process.execPath, command, { cwd: root, maxBuffer: Number.POSITIVE_INFINITY });
    return [];
  } catch (error) {
    const report = (error as { stdout?: string }).stdout?.trim() || messageOf(error);
    if (families.some(({ tooling }) => tooling.buildsDespiteTypeErrors)) {
      return [`TypeScript ${version} found errors. The handlers were built all the same.\n\n${report}`];
    }
    const advice = /node_modules.*\.d\.ts\(.*error TS1\d{3}:/.test(report)
      ? "It is too old to read these packages' types. Install a newer typescript"
      : "Correct them, run `chainloom codegen` if the schema or an ABI has changed";
    throw new ChainloomError(
      "type-errors",
      `TypeScript ${version} found errors, so nothing was built.\n\n${report}\n\n${advice}, or pass --no-type-check.`,
    );
  }
}
