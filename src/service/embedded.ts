// The embedded database of a project, which only one process may have open.

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ChainloomError, codeOf, messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { hideSecrets } from "../common/secrets.js";
import { keepUp } from "../database/embedded-upkeep.js";
import { embeddedTarget, namesPostgres, postgresTarget } from "../database/target.js";
import type { TlsFiles } from "../database/tls.js";
import type { DatabaseTarget } from "../database/types.js";

const UPKEEP_MS = 10_000;

export interface OpenDatabase {
  target: DatabaseTarget;
  /** Leaves a note for other processes, which cannot open an embedded database to look for themselves. */
  publish(note: object): void;
  close(): Promise<void>;
}

interface Holder {
  pid: number;
  file: string;
}

/** PostgreSQL if the environment names it, and otherwise the embedded database in `folder`. */
export async function openDatabase(folder: string | undefined, tls: TlsFiles): Promise<OpenDatabase> {
  if (folder === undefined || namesPostgres(process.env)) {
    return { target: postgresTarget(process.env, tls), publish: () => {}, close: async () => {} };
  }
  const lockFile = lock(folder);
  const unlock = (): void => rmSync(lockFile, { force: true });
  process.once("exit", unlock);
  const [data, unfinished] = [join(folder, "data"), join(folder, "unfinished")];
  // A database whose creation was cut short would never open, and holds nothing yet.
  if (existsSync(unfinished)) rmSync(data, { recursive: true, force: true });
  if (!existsSync(data)) writeFileSync(unfinished, "");
  const target = await embeddedTarget(data);
  rmSync(unfinished, { force: true });
  const upkeep = setInterval(
    () => keepUp(target.pglite).catch((error) => log.warn(`Tidying the embedded database failed: ${messageOf(error)}`)),
    UPKEEP_MS,
  );
  return {
    target,
    publish(note) {
      const draft = join(folder, "note");
      writeFileSync(draft, hideSecrets(JSON.stringify(note)));
      renameSync(draft, lockFile);
    },
    close() {
      clearInterval(upkeep);
      return target.pglite.close().finally(unlock);
    },
  };
}

/** Each process leaves its mark before it looks for others, so two can never both find none. */
function lock(folder: string): string {
  mkdirSync(folder, { recursive: true });
  const file = join(folder, `lock-${process.pid}`);
  writeFileSync(file, "");
  const other = findHolder(folder);
  if (!other) return file;
  rmSync(file);
  throw new ChainloomError(
    "database-in-use",
    `Process ${other.pid} has the embedded database in ${folder} open, and two would damage it. Stop that process, ` +
      `or set DATABASE_URL to use PostgreSQL. If that process is not Chainloom, delete ${other.file}.`,
  );
}

function findHolder(folder: string): Holder | undefined {
  for (const name of readdirSync(folder).filter((entry) => /^lock-\d+$/.test(entry))) {
    const holder = { pid: Number(name.slice("lock-".length)), file: join(folder, name) };
    if (holder.pid === process.pid) continue;
    if (isRunning(holder.pid)) return holder;
    rmSync(holder.file, { force: true });
  }
  return undefined;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** The last note of the process that has the database open, if one has and has left any. */
export function readNote<Note>(folder: string): Note | undefined {
  const holder = findHolder(folder);
  const text = holder && readFileSync(holder.file, "utf8");
  return text ? (JSON.parse(text) as Note) : undefined;
}
