// The views of a stable name. They are replaced where they stand, so that grants and views built on them last.

import { ChainloomError } from "../../common/errors.js";
import { lockSchema } from "../bookkeeping.js";
import { inSchema, quote } from "../names.js";
import { PROMOTION_MARK, type Promotion, readPromotions } from "../promotions.js";
import type { Layout, Sql } from "../types.js";
import type { UserSql } from "../user-sql.js";
import { literal } from "./ddl.js";
import { applyGrants, readGrants } from "./grants.js";
import { dropUnlessNeeded } from "./ownership.js";

interface Column {
  name: string;
  type: string;
  /** With the keyword, or empty. */
  collation: string;
  /** Another view reads it. */
  isRead: boolean;
}

/** Points the name's views at `layout`. To be called under the locks of both. */
export async function writePromotion(sql: Sql, promotion: Promotion, layout: Layout): Promise<void> {
  const { name, ...stored } = promotion;
  const grants = [...promotion.dormantGrants, ...(await readGrants(sql, name))];
  const views = await viewsOf(sql, layout);
  await dropViews(
    sql,
    name,
    promotion.views.filter((view) => !views.has(view)),
  );
  for (const [view, columns] of views) {
    const existing = promotion.views.includes(view) ? await readColumns(sql, name, view) : [];
    await writeView(sql, inSchema({ schema: name }, view), inSchema(layout, view), columns, existing);
  }
  const record = { ...stored, views: [...views.keys()], dormantGrants: await applyGrants(sql, name, grants) };
  const comment = literal(PROMOTION_MARK + JSON.stringify(record));
  await sql.exec(`comment on view ${inSchema({ schema: name }, "_chains")} is ${comment}`);
}

/** Frees a deployment's tables of its names' views, until `writePromotion` is called in the same transaction. */
export async function detachPromotions(sql: Sql, schema: string): Promise<Promotion[]> {
  const find = async (): Promise<Promotion[]> => (await readPromotions(sql)).filter((each) => each.schema === schema);
  for (const { name } of await find()) await lockSchema(sql, name);
  // One of them may have moved on during the wait for its lock.
  const promotions = await find();
  for (const { name, views } of promotions) {
    for (const view of views) {
      const nulls = (await readColumns(sql, name, view)).map((column) => selected(column, "null"));
      await sql.exec(`create or replace view ${inSchema({ schema: name }, view)} as select ${nulls.join(", ")}`);
    }
  }
  return promotions;
}

export async function dropViews(sql: Sql, name: string, views: string[]): Promise<void> {
  for (const view of views) {
    const target = inSchema({ schema: name }, view);
    if (!(await dropUnlessNeeded(sql, `drop view if exists ${target}`)))
      throw await inUse(sql, target, "would be dropped");
  }
}

async function viewsOf(sql: Sql, layout: Layout): Promise<Map<string, Column[]>> {
  const [{ user_sql }] = await sql.query<{ user_sql: UserSql }>(`select user_sql from ${inSchema(layout, "_schema")}`);
  const shown: [string, string[]?][] = [
    ["_chains", ["chain_id", "height", "time"]],
    ...layout.model.entities.map(({ table, fields }): [string, string[]] => [
      table,
      fields.map(({ column }) => column),
    ]),
    ...user_sql.views.map((view): [string] => [view]),
  ];
  const views = new Map<string, Column[]>();
  for (const [view, names] of shown) {
    const columns = await readColumns(sql, layout.schema, view);
    views.set(
      view,
      columns.filter(({ name }) => !names || names.includes(name)),
    );
  }
  return views;
}

/** A type of the deployment's own, such as an enum, is given as text: a view could not outlive the deployment with it. */
function readColumns(sql: Sql, schema: string, relation: string): Promise<Column[]> {
  return sql.query<Column>(
    `select attname::text as name,
       case when typnamespace <> relnamespace then format_type(atttypid, atttypmod)
         when typcategory = 'A' then 'text[]' else 'text' end as type,
       case when attcollation <> typcollation then 'collate ' || attcollation::regcollation else '' end as collation,
       exists (select from pg_depend where refclassid = c.tableoid and refobjid = c.oid and refobjsubid = attnum) as "isRead"
     from pg_class c join pg_attribute on attrelid = c.oid join pg_type t on t.oid = atttypid
     where c.oid = to_regclass($1) and attnum > 0 and not attisdropped order by attnum`,
    [inSchema({ schema }, relation)],
  );
}

function selected({ name, type, collation }: Column, value = quote(name)): string {
  return `${value}::${type} ${collation} as ${quote(name)}`;
}

async function writeView(sql: Sql, view: string, source: string, columns: Column[], existing: Column[]): Promise<void> {
  const successor = ({ name }: Column): Column | undefined => columns.find((column) => column.name === name);
  const isKept = (old: Column): boolean =>
    successor(old)?.type === old.type && successor(old)?.collation === old.collation;
  // PostgreSQL can add columns to a view, but neither drop nor change one.
  const isReplaced =
    existing.length > 0 && (existing.every(isKept) || !(await dropUnlessNeeded(sql, `drop view ${view}`)));
  const kept = isReplaced ? existing : [];
  const lost = kept.find((old) => (successor(old) ? successor(old)?.type !== old.type : old.isRead));
  if (lost)
    throw await inUse(
      sql,
      view,
      `would ${successor(lost) ? "change the type of" : "lose"} its column ${lost.name}`,
      lost.isRead ? lost.name : undefined,
    );
  const list = [
    ...kept.map((old) => selected(old, successor(old) ? undefined : "null")),
    ...columns.filter(({ name }) => kept.every((old) => old.name !== name)).map((column) => selected(column)),
  ];
  await sql.exec(`create ${isReplaced ? "or replace " : ""}view ${view} as select ${list.join(", ")} from ${source}`);
}

async function inUse(sql: Sql, view: string, fate: string, column?: string): Promise<ChainloomError> {
  const rows = await sql.query<{ user: string }>(
    `select distinct replace(pg_describe_object(classid, objid, 0), 'rule _RETURN on ', '') as user from pg_depend
     where refobjid = to_regclass($1) and deptype = 'n'
       and ($2::text is null or refobjsubid = (select attnum from pg_attribute where attrelid = refobjid and attname = $2))
       and not exists (select from pg_rewrite r where r.oid = objid and ev_class = refobjid) order by 1`,
    [view, column ?? null],
  );
  return new ChainloomError(
    "view-in-use",
    `The view ${view} ${fate}, but ${rows.map(({ user }) => user).join(" and ")} rests on it. Nothing was changed. ` +
      "Drop that, and make it again afterwards.",
  );
}
