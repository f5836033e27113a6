// Chainloom's own tables in a project's schema, as format 1 has them. `setup/format.ts` adds what came later.

import { codeOf } from "../common/errors.js";
import { HELD_LOCKS, sessionLock } from "./locks.js";
import { inSchema, metadataTable } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** Raised, with a migration, whenever a released database would no longer open. */
export const FORMAT_VERSION = 2;

/** Every table that `bookkeepingDdl` creates. */
export const BOOKKEEPING_TABLES = [
  "_schema",
  "_tasks",
  "_log",
  "_chains",
  "_leases",
  "_commits",
  "_changes",
  "_sources",
  "_rollbacks",
];

export function bookkeepingDdl(layout: Pick<Layout, "schema">): string {
  const table = (name: string): string => inSchema(layout, name);
  return `
    create table ${table("_schema")} (
      only_row boolean primary key default true check (only_row),
      format integer not null,
      -- Raised by every change of the model, the views or the named queries, and by a wipe.
      revision integer not null default 1,
      model json not null,
      history text not null,
      multi_chain boolean not null,
      -- File name to text, of graphql/*.graphql.
      named_queries json not null default '{}',
      -- Names of the views and functions that sql/views/ created.
      user_sql json not null default '{"views":[],"functions":[]}',
      -- The model as the project last declared it. \`model\` keeps what an ignored change removed.
      declared_model json not null default '{}',
      schema_file text not null default '',
      -- The hash of sql/views/ and graphql/ together.
      files_hash text not null default '',
      -- The hash of each model, chain config and set of files that was replaced, to when (ms).
      replaced jsonb not null default '{}',
      -- It belongs to the dev command, which wipes it at every save.
      development boolean not null default false
    );
    -- When a hook or job is next due. Null is "done".
    create table ${table("_tasks")} (name text primary key, schedule text, due_at timestamptz);
    create table ${table("_log")} (
      only_row boolean primary key default true check (only_row),
      -- The number of the newest commit or undo.
      newest bigint not null default 0,
      -- Changes up to "pruned" may be missing from the record, and those up to "cleared" have been deleted.
      pruned bigint not null default 0,
      cleared bigint not null default 0,
      -- The oldest height or time (ms) that history can answer for.
      history_from bigint not null default 0,
      -- Each entity that chains read, to the fields that they look rows up by. Commits record its ids and these values.
      looked_up json not null default '{}'
    );
    insert into ${table("_log")} default values;
    create table ${table("_chains")} (
      chain_id text primary key,
      -- Counts from 0.
      ordinal integer not null unique,
      -- What the chain was indexed with, to compare at the next start.
      config json not null,
      immune_tables text[] not null default '{}',
      writer integer not null default 0,
      -- The checkpoint. At first, the height before the first block to index.
      height bigint not null,
      -- The newest block at or below it whose hash is known, and the newest known time (ms).
      anchor json,
      time bigint,
      mapping_state json not null default '{}',
      final_anchor json,
      -- 'behind', 'head' or 'ended'.
      progress text not null default 'behind'
    );
    create table ${table("_leases")} (
      chain_id text primary key,
      expires_at timestamptz not null,
      session_name text not null,
      -- The holder's last ChainStatus.
      status json,
      -- The log is kept from this number on while the lease lasts.
      oldest_needed bigint,
      -- A claim on entities: held until claimed_until, or waited for since queued_at.
      claimed_tables text[],
      claimed_until timestamptz,
      queued_at timestamptz,
      asked_at timestamptz
    );
    create table ${table("_commits")} (
      number bigint primary key,
      -- It is an undo, or has been undone.
      undo boolean not null,
      live boolean not null,
      final boolean not null,
      advances json not null,
      touched json not null,
      made_at timestamptz not null default now()
    );
    create index on ${table("_commits")} (number) where not final;
    create table ${table("_changes")} (
      number bigint not null,
      entity text not null,
      writes text,
      reads text,
      primary key (number, entity)
    );
    alter table ${table("_changes")} alter writes set storage external, alter reads set storage external;
    create table ${table("_sources")} (
      chain_id text not null,
      start_block bigint not null,
      position bigint generated always as identity,
      template text not null,
      args json,
      primary key (chain_id, start_block, position)
    );
    create table ${table("_rollbacks")} (
      id bigint generated always as identity primary key,
      chain_id text not null,
      from_height bigint not null,
      to_height bigint not null,
      -- 'reorg', 'rewind', 'dependency' (it built on another chain's undone rows) or 'stopped'.
      reason text not null,
      made_at timestamptz not null default now(),
      hook_done boolean not null default false
    );`;
}

/** SubQuery's keys and values. `dynamicDatasources` is not among them: `_sources` holds those. */
export function metadataDdl(layout: Pick<Layout, "schema">, chainId: string): string {
  return `create table ${metadataTable(layout, chainId)} (
    key varchar(255) primary key,
    value jsonb,
    "createdAt" timestamptz not null default now(),
    "updatedAt" timestamptz not null default now()
  )`;
}

export async function writeMetadata(
  sql: Sql,
  layout: Pick<Layout, "schema">,
  chainId: string,
  values: Record<string, unknown>,
): Promise<void> {
  await sql.query(
    `insert into ${metadataTable(layout, chainId)} as m (key, value) select * from jsonb_each($1::text::jsonb)
     on conflict (key) do update set value = excluded.value, "updatedAt" = now()
     where m.value is distinct from excluded.value`,
    [JSON.stringify(values)],
  );
}

export const LOCK_NOT_AVAILABLE = "55P03";
export const DEADLOCK = "40P01";

/** Takes the lock, until the transaction ends, under which every commit, undo and change of the schema is made. */
export async function lockSchema(sql: Sql, schema: string): Promise<void> {
  const key = "hashtextextended('chainloom schema ' || $1, 0)";
  const [{ held, timeout }] = await sql.query<{ held: boolean; timeout: string }>(
    `select pg_try_advisory_xact_lock(${key}) as held, current_setting('lock_timeout') as timeout`,
    [schema],
  );
  if (held) return;
  await sql.exec("set local lock_timeout = '1s'; savepoint waiting");
  for (;;) {
    try {
      await sql.query(`select pg_advisory_xact_lock(${key})`, [schema]);
      return await sql.exec(`release savepoint waiting; set local lock_timeout = '${timeout}'`);
    } catch (error) {
      if (codeOf(error) !== LOCK_NOT_AVAILABLE) throw error;
      await sql.exec("rollback to savepoint waiting");
      await endExpiredSessions(sql, schema);
    }
  }
}

/** A paused process keeps its locks, so those who wait end the sessions of a writer whose lease has run out. */
export async function endExpiredSessions(sql: Sql, schema: string): Promise<void> {
  const leases = inSchema({ schema }, "_leases");
  const [{ found }] = await sql.query<{ found: boolean }>(
    "select to_regclass($1) is not null as found, pg_stat_clear_snapshot()",
    [leases],
  );
  if (!found) return;
  await sql.exec(
    `select pg_terminate_backend(pid) from ${HELD_LOCKS} join pg_stat_activity using (pid)
     where key in (select ${sessionLock("session_name")} from ${leases} where expires_at < clock_timestamp())
       and key not in (select key from ${HELD_LOCKS} where pid = pg_backend_pid()) and usename = current_user`,
  );
}
