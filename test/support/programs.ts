import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The path of a program that some tests need. Without it they are skipped, and say so; under CI they fail. */
export function findProgram(names: string | string[], tests: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
  const [name, ...others] = [names].flat();
  const found = folders.flatMap((folder) => [name, ...others].map((each) => join(folder, each))).find(existsSync);
  if (found) return found;
  if (process.env.CI) throw new Error(`${name} is not on PATH, and CI skips nothing.`);
  console.warn(`${name} is not on PATH: the tests of ${tests} are skipped.`);
}
