// A long backfill runs without most indexes, which cost far less when built in bulk. Nothing records that but the
// catalog: whichever of the model's indexes is missing or invalid is yet to be built, so a kill can leave no wrong state.

import { ChainloomError, codeOf } from "../common/errors.js";
import type { Entity } from "../project/model.js";
import { LOCK_NOT_AVAILABLE, lockSchema } from "./bookkeeping.js";
import { indexBuildLock } from "./locks.js";
import { inSchema } from "./names.js";
import { execUnless } from "./savepoint.js";
import { bothTables, literal, type TableIndex, tableIndexes } from "./setup/ddl.js";
import type { Connection, Layout, Sql } from "./types.js";

const INDEXES_MISSING = "indexes-missing";
/** Larger tables keep their indexes, since clients may be relying on them. */
const MAX_UNINDEXED_BYTES = 32 * 2 ** 20;
/** Readers queue behind the drop while it waits for a table. */
const DROP_LOCK_TIMEOUT = "100ms";

export interface IndexState {
  revision: number;
  /** Of the entities' tables. */
  bytes: number;
  /** Chains that are behind and have a node. */
  backfilling: number;
  atHead: number;
  /** The height of each chain that has not ended. */
  heights: Record<string, number>;
}

export function allIndexes(layout: Layout): TableIndex[] {
  return layout.model.entities.flatMap((entity) => tableIndexes(layout, entity));
}

/** A query for the `name` of each of these indexes that is wanted and cannot be used yet. */
export function unbuiltIndexesSql(layout: Layout, indexes = allIndexes(layout)): string {
  const names = indexes.map(({ name }) => literal(name));
  const hindered = indexes.map(({ table, hindersUpdates }) => (hindersUpdates ? literal(table) : "null"));
  const isHere = `relnamespace = (select oid from pg_namespace where nspname = ${literal(layout.schema)})`;
  return `select name::text from unnest(array[${names}]::name[], array[${hindered}]::name[]) wanted (name, hindered)
    where (select indisvalid from pg_class c join pg_index on indexrelid = c.oid where relname = name and ${isHere}) is not true
      and (select reloptions from pg_class where relname = hindered and ${isHere}) is null`;
}

export async function readUnbuiltIndexes(
  sql: Pick<Sql, "query">,
  layout: Layout,
  indexes = allIndexes(layout),
): Promise<TableIndex[]> {
  const rows = await sql.query<{ name: string }>(unbuiltIndexesSql(layout, indexes));
  return indexes.filter(({ name }) => rows.some((row) => row.name === name));
}

export async function readIndexState(sql: Sql, layout: Layout): Promise<IndexState> {
  const [state] = await sql.query<IndexState>(
    `select (select revision from ${inSchema(layout, "_schema")}),
       (select coalesce(sum(pg_relation_size(name::regclass)), 0)::float8 from unnest($1::text[]) name) as bytes,
       count(*) filter (where progress = 'behind' and expires_at > clock_timestamp())::int as backfilling,
       count(*) filter (where progress = 'head')::int as "atHead",
       coalesce(json_object_agg(chain_id, height) filter (where progress <> 'ended'), '{}') as heights
     from ${inSchema(layout, "_chains")} left join ${inSchema(layout, "_leases")} using (chain_id)`,
    [layout.model.entities.flatMap((entity) => bothTables(layout, entity))],
  );
  return state;
}

/** The indexes of one of an entity's tables by which rows are looked up by these fields. */
export function lookupIndexes(layout: Layout, entity: Entity, fields: string[], of: TableIndex["of"]): TableIndex[] {
  return tableIndexes(layout, entity).filter(
    (index) => index.of === of && index.fields.some((name) => fields.includes(name)),
  );
}

/** Fails a commit that is about to search by indexes which are not built. `missingIndexes` tells which. */
export async function requireIndexes(sql: Sql, layout: Layout, needed: TableIndex[]): Promise<void> {
  const indexes = needed.length > 0 ? await readUnbuiltIndexes(sql, layout, needed) : [];
  if (indexes.length === 0) return;
  throw Object.assign(new ChainloomError(INDEXES_MISSING, "A commit needs indexes that are not built."), { indexes });
}

export function missingIndexes(error: unknown): TableIndex[] | undefined {
  return codeOf(error) === INDEXES_MISSING ? (error as { indexes: TableIndex[] }).indexes : undefined;
}

/** Drops these indexes, if the schema is still small and no chain is at its head. "busy" if a reader was in the way. */
export function dropIndexes(
  connection: Connection,
  layout: Layout,
  indexes: TableIndex[],
): Promise<"dropped" | "kept" | "busy"> {
  return connection.transaction(async (sql) => {
    await lockSchema(sql, layout.schema);
    const { revision, bytes, atHead } = await readIndexState(sql, layout);
    if (revision !== layout.revision || bytes > MAX_UNINDEXED_BYTES || atHead > 0) return "kept";
    // Another node has dropped them, and built those again that it needs.
    if ((await readUnbuiltIndexes(sql, layout, indexes)).length > 0) return "kept";
    const names = indexes.map(({ name }) => inSchema(layout, name));
    const [{ owned }] = await sql.query<{ owned: boolean }>(
      `select bool_and(pg_has_role(relowner, 'usage')) as owned
       from unnest($1::text[]) name join pg_class on oid = to_regclass(name)`,
      [names],
    );
    if (!owned) return "kept";
    const drop = `set local lock_timeout = '${DROP_LOCK_TIMEOUT}'; drop index if exists ${names}`;
    return (await execUnless(sql, drop, LOCK_NOT_AVAILABLE)) ? "dropped" : "busy";
  });
}

/**
 * Builds the index unless it is there. False if another session is building one of the schema's.
 * `concurrently` takes longer, and lets commits go on.
 */
export async function tryToBuildIndex(
  connection: Connection,
  layout: Layout,
  index: TableIndex,
  concurrently: boolean,
): Promise<boolean> {
  async function build(sql: Sql, how: string): Promise<true> {
    if ((await readUnbuiltIndexes(sql, layout, [index])).length === 0) return true;
    // A concurrent build that was cut off leaves an invalid index.
    await sql.exec(`drop index ${how} if exists ${inSchema(layout, index.name)}`);
    await sql.exec(index.ddl(how));
    return true;
  }
  if (connection.embedded) return connection.transaction((sql) => build(sql, ""));
  return (
    (await underBuildLock(connection, layout, () => build(connection, concurrently ? "concurrently" : ""))) ?? false
  );
}

/**
 * Runs `commit`, the schema's last, on `writer`, and has the server build every index right after it, on `builder`.
 * That statement is sent first, so once the last rows can be seen, the indexes follow even if the node is killed.
 */
export async function buildIndexesAfter<Result>(
  { writer, builder }: Record<"writer" | "builder", Connection>,
  layout: Layout,
  commit: () => Promise<Result>,
): Promise<Result> {
  const done = await underBuildLock(writer, layout, async () => {
    const indexes = await readUnbuiltIndexes(builder, layout);
    await builder.exec(indexes.map(({ name }) => `drop index if exists ${inSchema(layout, name)}`).join(";"));
    const steps = [
      `perform pg_advisory_xact_lock(${indexBuildLock(literal(layout.schema))})`,
      ...indexes.map(({ ddl }) => ddl("if not exists")),
    ];
    // A node that lives on finds what is still missing, and reports why.
    builder.exec(`do ${literal(`begin ${steps.join(";")}; end`)}`).catch(() => {});
    return { result: await commit() };
  });
  return done ? done.result : commit();
}

/** Undefined if another session is building. A statement that waited would hold a snapshot, which that build waits for. */
async function underBuildLock<Result>(
  connection: Connection,
  { schema }: Layout,
  work: () => Promise<Result>,
): Promise<Result | undefined> {
  const key = indexBuildLock("$1");
  const [{ held }] = await connection.query<{ held: boolean }>(`select pg_try_advisory_lock(${key}) as held`, [schema]);
  if (!held) return undefined;
  return work().finally(() => connection.query(`select pg_advisory_unlock(${key})`, [schema]));
}
