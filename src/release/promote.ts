// Points a stable name at a deployment that has caught up.

import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError } from "../common/errors.js";
import { lockSchema } from "../database/bookkeeping.js";
import { readChainStates } from "../database/chain-states.js";
import { readLayout } from "../database/layout.js";
import { type Promotion, readPromotions } from "../database/promotions.js";
import { checkSchemaName } from "../database/setup/fit.js";
import { requireLayout } from "../database/setup/maintenance.js";
import { claimSchema, describeSchema } from "../database/setup/ownership.js";
import { writePromotion } from "../database/setup/promoted-views.js";
import { changeSchema, isSchemaBusy } from "../database/setup/transaction.js";
import { whyNotSynced } from "../database/synced.js";
import type { Connection, Layout, Sql } from "../database/types.js";

const POLL_MS = 250;
/** Two deployments at the head take a new block a moment apart. */
const MAX_CATCH_UP_MS = 3000;

export interface PromoteOptions {
  schema: string;
  name: string;
  /** Waits for the deployment to be ready, in place of refusing it. */
  wait?: boolean;
  /** Takes it as it is. */
  force?: boolean;
  onWaiting?(reason: string): void;
}

/** Returns the deployment that the name stood for until now. */
export async function promote(connection: Connection, options: PromoteOptions): Promise<string | undefined> {
  const { schema, name, wait, force, onWaiting } = options;
  checkSchemaName(name, "--as");
  const [current] = await readPromotions(connection, name);
  if (!current) await requireFreeName(connection, options);
  // Read once: the new deployment must get to where clients have been, but need not outrun the old one.
  const served = current && (await readHeights(connection, current.schema));
  for (const started = performance.now(); ; await sleep(POLL_MS)) {
    const layout = wait ? await readLayout(connection, schema) : await requireLayout(connection, schema);
    const unready = !layout
      ? `No node has created "${schema}" yet.`
      : force
        ? undefined
        : await whyNotReady(connection, layout);
    const trailing = layout && served && !force ? await whyTrailing(connection, layout, current, served) : undefined;
    let reason = unready ?? trailing;
    if (!reason) {
      try {
        return await switchName(connection, schema, name);
      } catch (error) {
        if (!wait || !isSchemaBusy(error)) throw error;
        reason = `Another session is reading the views of "${name}".`;
      }
    }
    if (!wait && (unready || connection.embedded || performance.now() - started > MAX_CATCH_UP_MS)) {
      const advice = connection.embedded
        ? 'Run "chainloom start" on it until it has caught up'
        : "Give --wait to wait for it";
      throw new ChainloomError(
        "not-caught-up",
        `"${schema}" is not ready to be promoted. ${reason} Nothing was changed. ${advice}, or --force to promote it as it is.`,
      );
    }
    if (wait) onWaiting?.(reason);
  }
}

async function requireFreeName(sql: Sql, { schema, name }: PromoteOptions): Promise<void> {
  if (name !== schema && name !== "public" && !(await describeSchema(sql, name))?.tables.length) return;
  throw new ChainloomError(
    "schema-exists",
    `"${name}" is a schema with contents of its own, so it cannot be a name for "${schema}". Nothing was changed. Give another with --as.`,
  );
}

async function readHeights(sql: Sql, schema: string): Promise<Map<string, number> | undefined> {
  const layout = await readLayout(sql, schema);
  return layout && new Map((await readChainStates(sql, layout)).map(({ chainId, height }) => [chainId, height]));
}

function whyNotReady(connection: Connection, layout: Layout): Promise<string | undefined> {
  // No node can run while this command has the embedded database open.
  return whyNotSynced(connection, layout, { needsNode: !connection.embedded });
}

async function whyTrailing(
  sql: Sql,
  layout: Layout,
  current: Promotion,
  served: Map<string, number>,
): Promise<string | undefined> {
  const chains = await readChainStates(sql, layout);
  for (const [chainId, height] of served) {
    const chain = chains.find((each) => each.chainId === chainId);
    // The way back may well lead to a deployment from before a chain was added.
    if (!chain && layout.schema !== current.previous)
      return `It lacks chain ${chainId}, which "${current.schema}" has.`;
    if (chain && !chain.ended && chain.height < height) {
      return `Chain ${chainId} is at block ${chain.height}, while "${current.schema}" has served block ${height}.`;
    }
  }
  return undefined;
}

function switchName(connection: Connection, schema: string, name: string): Promise<string | undefined> {
  return changeSchema(connection, name, async (sql) => {
    // Keeps the deployment from being changed or removed meanwhile.
    await lockSchema(sql, schema);
    const layout = await requireLayout(sql, schema);
    const old = (await readPromotions(sql, name)).at(0);
    if (!old) await claimSchema(sql, name);
    const next = {
      views: old?.views ?? [],
      dormantGrants: old?.dormantGrants ?? [],
      name,
      schema,
      previous: old?.schema,
      promotedAt: new Date().toISOString(),
    };
    await writePromotion(sql, old && old.schema === schema ? old : next, layout);
    return old?.schema;
  });
}
