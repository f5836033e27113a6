// Points a stable name at a deployment that has caught up.

import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError } from "../common/errors.js";
import { lockSchema } from "../database/bookkeeping.js";
import { readChainStates } from "../database/chain-states.js";
import { readLayout } from "../database/layout.js";
import { inSchema, quote } from "../database/names.js";
import { type Promotion, readPromotions } from "../database/promotions.js";
import { checkSchemaName } from "../database/setup/fit.js";
import { readGrants } from "../database/setup/grants.js";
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
  /** The project's chains. A name's first deployment must have them all, as each later one must have those of the last. */
  chainIds?: string[];
  /** Takes it as it is. */
  force?: boolean;
  onWaiting?(reason: string): void;
}

/** Returns the deployment that the name stood for until now. */
export async function promote(connection: Connection, options: PromoteOptions): Promise<string | undefined> {
  const { schema, name, chainIds = [], force, onWaiting } = options;
  // No node can run while this command has the embedded database open.
  const wait = options.wait && !connection.embedded;
  checkSchemaName(name, "--as");
  const [current] = await readPromotions(connection, name);
  if (!current) await requireFreeName(connection, options);
  // Read once: the new deployment must get to where clients have been, but need not outrun the old one.
  const served = current && (await readHeights(connection, current.schema));
  for (const started = performance.now(); ; await sleep(POLL_MS)) {
    const layout = wait ? await readLayout(connection, schema) : await requireLayout(connection, schema);
    let unready = layout ? undefined : `No node has created "${schema}" yet.`;
    let trailing: string | undefined;
    if (layout && !force) {
      if (current) await requireReaders(connection, current.schema, schema);
      unready = await whyNotReady(connection, layout, current ? [] : chainIds);
      trailing = served && (await whyTrailing(connection, layout, current, served));
    }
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

/** A query service reads the deployment's own tables, and could not follow the name to ones that its role may not read. */
async function requireReaders(sql: Sql, old: string, schema: string): Promise<void> {
  const readers = (await readGrants(sql, old)).filter(
    ({ relation, privilege }) => relation === "_schema" && privilege === "SELECT",
  );
  const [barred] = await sql.query<{ role: string }>(
    `select role from unnest($1::text[]) role
     where not (has_schema_privilege(role, $2, 'usage') and has_table_privilege(role, $3::text, 'select'))`,
    [readers.map(({ role }) => role ?? "public"), schema, inSchema({ schema }, "_schema")],
  );
  if (!barred) return;
  const [target, role] = [quote(schema), barred.role === "public" ? "public" : quote(barred.role)];
  throw new ChainloomError(
    "missing-grant",
    `The role ${role} may read "${old}" but not "${schema}", so a query service that uses it could not follow. Nothing was ` +
      `changed. Give --force, or run:\n  grant usage on schema ${target} to ${role}; grant select on all tables in schema ${target} to ${role};`,
  );
}

async function readHeights(sql: Sql, schema: string): Promise<Map<string, number> | undefined> {
  const layout = await readLayout(sql, schema);
  return layout && new Map((await readChainStates(sql, layout)).map(({ chainId, height }) => [chainId, height]));
}

async function whyNotReady(connection: Connection, layout: Layout, chainIds: string[]): Promise<string | undefined> {
  const missing = chainIds.find((chainId) => !layout.chains.includes(chainId));
  if (missing) return `No node has begun chain ${missing} of the project.`;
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
