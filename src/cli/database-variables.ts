// A project's `.env` may name the database, as the shell may.

import { log } from "../common/log.js";
import { readFileEnv } from "../project/reading/env-file.js";
import { folderOfProject } from "../project/reading/files.js";

const DATABASE_VARIABLE = /^(DATABASE_URL|DB_(HOST|HOST_READ|PORT|USER|PASS|DATABASE)|PGSSL\w+|PGCHANNELBINDING)$/;

const namesServer = (env: NodeJS.ProcessEnv): boolean => Boolean(env.DATABASE_URL || env.DB_HOST);

export function readProjectEnv(location = ".", envFiles: string[] = []): Promise<Record<string, string>> {
  return readFileEnv(folderOfProject(/^ipfs:/i.test(location) ? "." : location), envFiles);
}

/** Adds the database's variables of `.env` and `envFiles` to the process's, which outrank them. */
export async function adoptDatabaseVariables(location?: string, envFiles?: string[]): Promise<void> {
  const fileEnv = await readProjectEnv(location, envFiles);
  const names = Object.keys(fileEnv).filter((name) => DATABASE_VARIABLE.test(name) && fileEnv[name]);
  // The file's password is for the file's server, and must not be sent to another.
  if (namesServer(process.env) && namesServer(fileEnv)) {
    log.debug("The environment names a database, so the one in .env is not used");
    return;
  }
  // A password alone is there for Compose, and is no reason to leave the embedded database.
  if (!namesServer(process.env) && names.every((name) => name === "DB_PASS")) return;
  for (const name of names) process.env[name] ||= fileEnv[name];
}
