import { statSync } from "node:fs";
import { readText } from "../text-file.js";

/** The variables of a `.env` file, or none if there is no such file. */
export async function readEnvFile(file: string): Promise<Record<string, string>> {
  // Python's tools often keep a folder by this name.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return {};
  const { parse } = await import("dotenv");
  return parse(readText(file, "environment file"));
}
