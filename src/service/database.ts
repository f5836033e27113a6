// The service's own short uses of the database.

import { setTimeout as sleep } from "node:timers/promises";
import { codedMessageOf, messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { unlessAborted } from "../common/promises.js";
import { connect, isConnectionLoss } from "../database/connection.js";
import { isSchemaBusy } from "../database/setup/transaction.js";
import type { Connection, DatabaseTarget } from "../database/types.js";

const RETRY_MS = 1000;

export async function withConnection<Result>(
  target: DatabaseTarget,
  work: (connection: Connection) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  const connection = await connect(target, "chainloom service");
  try {
    signal?.throwIfAborted();
    return await unlessAborted(work(connection), signal);
  } finally {
    await connection.close();
  }
}

export function isPassing(error: unknown): boolean {
  return isSchemaBusy(error) || isConnectionLoss(error);
}

/** Like `withConnection`, but waits out other sessions' locks and a database that is away. `work` must be repeatable. */
export async function withConnectionRetries<Result>(
  target: DatabaseTarget,
  work: (connection: Connection) => Promise<Result>,
  signal: AbortSignal,
): Promise<Result> {
  for (let said: string | undefined; ; await sleep(RETRY_MS, undefined, { signal })) {
    try {
      return await withConnection(target, work, signal);
    } catch (error) {
      if (!isPassing(error)) throw error;
      if (said !== messageOf(error)) log.warn(`${codedMessageOf(error)} Trying again until it works.`);
      said = messageOf(error);
    }
  }
}
