// The embedded database of a project, which only one process may have open.

import { closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ChainloomError, messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { hideSecrets } from "../common/secrets.js";
import { openEmbedded } from "../database/embedded.js";
import { keepUp } from "../database/embedded-upkeep.js";
import { namesPostgres, postgresTarget } from "../database/target.js";
import type { TlsFiles } from "../database/tls.js";
import type { DatabaseTarget } from "../database/types.js";

const UPKEEP_MS = 10_000;

export interface OpenDatabase {
  target: DatabaseTarget;
  /** Leaves a note for other processes, which cannot open an embedded database to look for themselves. */
  publish(note: object): void;
  close(): Promise<void>;
}

/** PostgreSQL if the environment names it, and otherwise the embedded database in `folder`. */
export async function openDatabase(folder: string | undefined, tls: TlsFiles): Promise<OpenDatabase> {
  if (folder === undefined || namesPostgres(process.env)) {
    return { target: postgresTarget(process.env, tls), publish: () => {}, close: async () => {} };
  }
  mkdirSync(folder, { recursive: true });
  const unlock = await tryLock(folder);
  if (!unlock) {
    throw new ChainloomError(
      "database-in-use",
      `Another process, perhaps in another container, has the embedded database in ${folder} open, and two would ` +
        "damage it. Stop that process, or set DATABASE_URL to use PostgreSQL.",
    );
  }
  const [data, unfinished, note] = ["data", "unfinished", "note"].map((name) => join(folder, name));
  rmSync(note, { force: true });
  // A database whose creation was cut short would never open, and holds nothing yet.
  if (existsSync(unfinished)) rmSync(data, { recursive: true, force: true });
  if (!existsSync(data)) writeFileSync(unfinished, "");
  const target = await openEmbedded(data);
  rmSync(unfinished, { force: true });
  const upkeep = setInterval(
    () => keepUp(target.pglite).catch((error) => log.warn(`Tidying the embedded database failed: ${messageOf(error)}`)),
    UPKEEP_MS,
  );
  return {
    target,
    publish(content) {
      writeFileSync(`${note}.new`, hideSecrets(JSON.stringify(content)));
      renameSync(`${note}.new`, note);
    },
    close() {
      clearInterval(upkeep);
      return target.close().finally(unlock);
    },
  };
}

/** The kernel holds this lock, so it reaches across containers and ends with its process. Returns how to let go of it. */
async function tryLock(folder: string): Promise<(() => void) | undefined> {
  const { tryLock } = await import("fs-native-extensions");
  const file = openSync(join(folder, "lock"), "a+");
  if (tryLock(file)) return () => closeSync(file);
  closeSync(file);
  return undefined;
}

/** The last note of the process that has the database open, if one has and has left any. */
export async function readNote<Note>(folder: string): Promise<Note | undefined> {
  const unlock = await tryLock(folder);
  unlock?.();
  const note = join(folder, "note");
  return !unlock && existsSync(note) ? (JSON.parse(readFileSync(note, "utf8")) as Note) : undefined;
}
