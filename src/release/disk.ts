// Whether a copy fits on the database's disk. That can be told only where the disk is this machine's.

import { statfs } from "node:fs/promises";
import { ChainloomError } from "../common/errors.js";
import type { Sql } from "../database/types.js";
import type { CopyOptions } from "./types.js";

const megabytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20).toLocaleString("en")} MB`;

export async function checkDisk(sql: Sql, { from, folder, onProgress }: CopyOptions): Promise<void> {
  // Fresh indexes seldom outgrow their table, while old ones can be several times its size.
  const [{ needed }] = await sql.query<{ needed: number }>(
    `select coalesce(sum(least(pg_total_relation_size(c.oid), 2 * pg_table_size(c.oid))), 0)::float8 as needed
     from pg_class c join pg_namespace n on n.oid = relnamespace where nspname = $1 and relkind = 'r'`,
    [from],
  );
  const place = folder ?? (await findDataFolder(sql));
  const free =
    place &&
    (await statfs(place).then(
      ({ bavail, bsize }) => bavail * bsize,
      () => undefined,
    ));
  if (typeof free === "number" && free < needed) {
    throw new ChainloomError(
      "disk-full",
      `A copy of "${from}" takes about ${megabytes(needed)}, but ${place} has ${megabytes(free)} free. Nothing was ` +
        'changed. Make room, as by removing an old deployment with "chainloom force-clean".',
    );
  }
  const room =
    typeof free === "number" ? `${megabytes(free)} free` : "a disk whose free space cannot be seen from here";
  onProgress?.(0, `the copy takes up to ${megabytes(needed)} of ${room}`);
}

/** The server's own folder, if the role may know it and the server is on this machine. */
async function findDataFolder(sql: Sql): Promise<string | undefined> {
  const [found] = await sql.query<{ folder: string; local: boolean }>(
    `select setting as folder, coalesce(inet_server_addr() = inet_client_addr(), true) as local
     from pg_settings where name = 'data_directory'`,
  );
  return found?.local ? found.folder : undefined;
}
