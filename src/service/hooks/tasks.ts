// What is due, kept in the database so that all nodes agree on it and a crash loses nothing.

import { unbuiltIndexesSql } from "../../database/deferred-indexes.js";
import { inSchema } from "../../database/names.js";
import { hasBegun, readStoredChains } from "../../database/setup/chains.js";
import type { Layout, Sql } from "../../database/types.js";
import type { Job } from "../../project/manifest.js";
import type { RollbackContext } from "./context.js";

export type Rollback = { id: string } & Pick<RollbackContext, "chainId" | "fromHeight" | "toHeight" | "reason">;

const tasks = (layout: Layout): string => inSchema(layout, "_tasks");

export function jobTask({ name }: Job): string {
  return `job ${name}`;
}

/** The names of the tasks that are due. `on_index_rollback` is among them for these chains' rollbacks only. */
export async function readDueTasks(sql: Sql, layout: Layout, chainIds: string[]): Promise<string[]> {
  const rows = await sql.query<{ name: string }>(
    `select name from ${tasks(layout)} where due_at <= now() and (name <> 'on_synchronized' or not exists (
       select from ${inSchema(layout, "_chains")} left join ${inSchema(layout, "_leases")} using (chain_id)
       where progress = 'behind'
         or (expires_at > now() and coalesce(status ->> 'state', '') in ('', 'starting', 'backfilling')))
       and not exists (${unbuiltIndexesSql(layout)}))
     union select 'on_index_rollback' from ${inSchema(layout, "_rollbacks")} where chain_id = any($1) and not hook_done`,
    [chainIds],
  );
  return rows.map(({ name }) => name);
}

export async function markDue(sql: Sql, layout: Layout, name: string): Promise<void> {
  await sql.query(
    `insert into ${tasks(layout)} (name, due_at) values ($1, now()) on conflict (name) do update set due_at = now()`,
    [name],
  );
}

export async function markDone(sql: Sql, layout: Layout, name: string): Promise<void> {
  await sql.query(`update ${tasks(layout)} set due_at = null where name = $1`, [name]);
}

/** `on_reindex` runs only before any row is indexed, so not if the project gained the hook later. */
export async function isReindexHookDue(sql: Sql, layout: Layout): Promise<boolean> {
  const due = await readDueTasks(sql, layout, []);
  return due.includes("on_reindex") && !(await readStoredChains(sql, layout)).some(hasBegun);
}

/** Marks the rollbacks from before the chain first ran with the hook as done, so that the hook never sees them. */
export async function watchRollbacks(sql: Sql, layout: Layout, chainId: string): Promise<void> {
  await sql.query(
    `with added as (insert into ${tasks(layout)} (name) values ('rollbacks of ' || $1) on conflict do nothing returning 1)
     update ${inSchema(layout, "_rollbacks")} set hook_done = true from added where chain_id = $1`,
    [chainId],
  );
}

export function readRollbacks(sql: Sql, layout: Layout, chainIds: string[]): Promise<Rollback[]> {
  return sql.query<Rollback>(
    `select id, chain_id as "chainId", from_height::float8 as "fromHeight", to_height::float8 as "toHeight", reason
     from ${inSchema(layout, "_rollbacks")} where chain_id = any($1) and not hook_done order by id`,
    [chainIds],
  );
}

export async function markRollbackDone(sql: Sql, layout: Layout, id: string): Promise<void> {
  await sql.query(`update ${inSchema(layout, "_rollbacks")} set hook_done = true where id = $1`, [id]);
}

/** Sets a job's first time, unless it already has one by the same schedule. */
export async function scheduleJob(sql: Sql, layout: Layout, job: Job): Promise<void> {
  await sql.query(
    `insert into ${tasks(layout)} as t (name, schedule, due_at) values ($1, $2, to_timestamp($3::float8 / 1000))
     on conflict (name) do update set schedule = excluded.schedule, due_at = excluded.due_at
     where t.schedule is distinct from excluded.schedule`,
    [jobTask(job), job.crontab ?? `every ${job.intervalSeconds} s`, await nextTime(sql, layout, job)],
  );
}

/** Moves a due job on to its next time. Times that were missed are not made up for. */
export async function advanceJob(sql: Sql, layout: Layout, job: Job): Promise<void> {
  await sql.query(`update ${tasks(layout)} set due_at = to_timestamp($2::float8 / 1000) where name = $1`, [
    jobTask(job),
    await nextTime(sql, layout, job),
  ]);
}

/** In Unix ms, by the database's clock, which all nodes share. */
async function nextTime(sql: Sql, layout: Layout, job: Job): Promise<number | null> {
  const [{ now, due }] = await sql.query<{ now: number; due: number | null }>(
    `select (extract(epoch from now()) * 1000)::float8 as now,
       (select extract(epoch from due_at) * 1000 from ${tasks(layout)} where name = $1)::float8 as due`,
    [jobTask(job)],
  );
  if (job.intervalSeconds !== undefined) {
    const interval = job.intervalSeconds * 1000;
    // Counted from when it was due, so that the delay of each run does not add up.
    return due !== null && due <= now && due + interval > now ? due + interval : now + interval;
  }
  const { Cron } = await import("croner");
  return new Cron(job.crontab ?? "", { timezone: "UTC" }).nextRun(new Date(now))?.getTime() ?? null;
}
