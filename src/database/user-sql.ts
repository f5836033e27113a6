// The views and functions that a project declares in sql/views/.

import { ChainloomError, messageOf } from "../common/errors.js";
import { inSchema, quote } from "./names.js";
import { dropUnlessNeeded } from "./setup/ownership.js";
import type { Layout, Sql } from "./types.js";

/** `_schema.user_sql`: the names of what the files created. */
export interface UserSql {
  views: string[];
  functions: string[];
  types?: string[];
}

interface SchemaObject {
  kind: keyof UserSql;
  name: string;
  /** As `drop` takes it, such as `view app.daily`. */
  identity: string;
  /** A function that would look tables up on its caller's search path. */
  needs_path: boolean;
}

/** Replaces the previous views and functions with those of `files` (name to text). Call it inside a transaction. */
export async function installUserSql(
  sql: Sql,
  { schema }: Pick<Layout, "schema">,
  files: Record<string, string>,
): Promise<void> {
  await dropUserSql(sql, schema);
  const names = Object.keys(files).sort(new Intl.Collator("en", { numeric: true }).compare);
  if (names.length === 0) return;

  const before = new Set((await listObjects(sql, schema)).map(({ identity }) => identity));
  const [{ path }] = await sql.query<{ path: string }>("select current_setting('search_path') as path");
  const ownPath = `${quote(schema)}, public`;
  await sql.exec(`set local search_path = ${ownPath}`);
  for (const name of names) await runFile(sql, name, files[name].replace(/^\uFEFF/, ""));
  await sql.query("select set_config('search_path', $1, true)", [path]);

  const created: Required<UserSql> = { views: [], functions: [], types: [] };
  for (const object of await listObjects(sql, schema)) {
    if (before.has(object.identity)) continue;
    created[object.kind].push(object.name);
    if (object.needs_path) await sql.exec(`alter ${object.identity} set search_path = ${ownPath}`);
  }
  await record(sql, schema, created);
}

/** Drops what `installUserSql` created, and nothing else. Call it inside a transaction. */
export async function dropUserSql(sql: Sql, schema: string): Promise<void> {
  const [{ user_sql: own }] = await sql.query<{ user_sql: UserSql }>(
    `select user_sql from ${inSchema({ schema }, "_schema")}`,
  );
  let remaining = (await listObjects(sql, schema)).filter(({ kind, name }) => own[kind]?.includes(name));
  // `cascade` would also take what someone has built on them by hand, so each waits for those that need it.
  while (remaining.length > 0) {
    const needed: SchemaObject[] = [];
    for (const object of remaining) {
      if (!(await dropUnlessNeeded(sql, `drop ${object.identity}`))) needed.push(object);
    }
    if (needed.length === remaining.length) {
      throw new ChainloomError(
        "user-sql-in-use",
        `Cannot replace the ${needed[0].identity} of sql/views/, because something made by hand depends on it. ` +
          "Nothing was changed. Move that into sql/views/, or drop it.",
      );
    }
    remaining = needed;
  }
  await record(sql, schema, { views: [], functions: [] });
}

async function record(sql: Sql, schema: string, created: UserSql): Promise<void> {
  await sql.query(`update ${inSchema({ schema }, "_schema")} set user_sql = $1::text::json`, [JSON.stringify(created)]);
}

/** Newest first. */
function listObjects(sql: Sql, schema: string): Promise<SchemaObject[]> {
  return sql.query<SchemaObject>(
    `select kind, o.name::text, i.type || ' ' || i.identity as identity, needs_path
     from (
       select 'views' as kind, relname as name, tableoid as catalog, oid, relnamespace as home, false as needs_path
       from pg_class where relkind in ('v', 'm')
       union all
       select 'functions', proname, tableoid, oid, pronamespace,
         prokind = 'f' and prosrc <> '' and coalesce(proconfig::text, '') not like '%search_path=%'
       from pg_proc
       union all
       select 'types', typname, t.tableoid, t.oid, typnamespace, false
       from pg_type t left join pg_class c on c.oid = typrelid where typtype in ('d', 'e') or relkind = 'c'
     ) o, pg_identify_object(catalog, oid, 0) i
     where home = (select oid from pg_namespace where nspname = $1) order by oid desc`,
    [schema],
  );
}

/** Gives the error, if there is one, and leaves the transaction usable. */
async function tryStatements(sql: Sql, text: string): Promise<unknown> {
  await sql.exec("savepoint user_sql");
  try {
    await sql.query("select set_config('chainloom.user_sql', $1, true)", [text]);
    // `execute` refuses a `commit`, which would end the caller's transaction halfway.
    await sql.exec("do $$ begin execute current_setting('chainloom.user_sql'); end $$");
    await sql.exec("release user_sql");
    return undefined;
  } catch (error) {
    await sql.exec("rollback to user_sql; release user_sql");
    return error;
  }
}

async function runFile(sql: Sql, name: string, text: string): Promise<void> {
  const error = await tryStatements(sql, text);
  if (!error) return;
  const offset = reportedOffset(error, text) ?? (await findFailingStatement(sql, text, messageOf(error)));
  const line = text.slice(0, offset).split("\n").length;
  const advice = messageOf(error).includes("transaction commands")
    ? "Remove begin and commit: the files already run in one transaction."
    : ((error as { hint?: string }).hint ?? "Correct the file and start again.");
  throw new ChainloomError("bad-user-sql", `${name}, line ${line}: ${messageOf(error)}. ${advice}`);
}

function reportedOffset(error: unknown, text: string): number | undefined {
  const { internalQuery, internalPosition } = error as { internalQuery?: string; internalPosition?: string };
  if (!internalQuery || !internalPosition || !text.includes(internalQuery)) return undefined;
  return text.indexOf(internalQuery) + [...internalQuery].slice(0, Number(internalPosition) - 1).join("").length;
}

/** For an error that has no position. A piece that ends at a semicolon inside a body or a string fails differently. */
async function findFailingStatement(sql: Sql, text: string, message: string): Promise<number> {
  let start = 0;
  for (const { index } of text.matchAll(/;/g)) {
    const error = await tryStatements(sql, text.slice(start, index + 1));
    if (!error) start = index + 1;
    else if (messageOf(error) === message) break;
  }
  return start + (/^(\s|--.*)*/.exec(text.slice(start))?.[0].length ?? 0);
}
