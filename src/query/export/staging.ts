// Files that appear together and whole, or not at all.

import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ChainloomError, messageOf } from "../../common/errors.js";

export interface Destination {
  folder: string;
  overwrite: boolean;
}

/** `write` gets a hidden folder to make `names` in. It is inside the destination, which may be a file system of its own. */
export async function writeTogether(
  { folder, overwrite }: Destination,
  names: string[],
  write: (staging: string) => Promise<void>,
): Promise<void> {
  const taken = overwrite ? undefined : names.find((name) => existsSync(join(folder, name)));
  if (taken) {
    const advice = "Nothing was written. Name another folder with --out, or add --overwrite.";
    throw new ChainloomError("file-in-the-way", `${join(folder, taken)} exists. ${advice}`);
  }
  const isNew = !existsSync(folder);
  let staging: string | undefined;
  function cleanUp(): void {
    if (!staging) return;
    rmSync(staging, { recursive: true, force: true });
    if (isNew && readdirSync(folder).length === 0) rmdirSync(folder);
  }
  process.once("exit", cleanUp);
  try {
    mkdirSync(folder, { recursive: true });
    staging = mkdtempSync(join(folder, ".partial-"));
    await write(staging);
    for (const name of names) renameSync(join(staging, name), join(folder, name));
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    const advice = "Check the folder's permissions and free space, or name another with --out.";
    throw new ChainloomError("export-failed", `Cannot write into ${folder}: ${messageOf(error)}. ${advice}`);
  } finally {
    process.off("exit", cleanUp);
    cleanUp();
  }
}
