// Views, functions and tables are dropped and made again when a project changes. What was granted or revoked on them
// by hand is carried over, while what sql/views/ itself grants follows those files.

import { inSchema } from "../names.js";
import type { Layout, Sql } from "../types.js";
import { applyGrants, type Grant, grantSql, readGrants, revokeSql } from "./grants.js";

/** The grants on each of the schema's functions, among them the one to everyone that a new function has. */
async function readRoutines(sql: Sql, schema: string): Promise<{ routines: string[]; grants: Grant[] }> {
  const rows = await sql.query<Grant & { routine: string; held: boolean }>(
    `select (pg_identify_object(p.tableoid, p.oid, 0)).identity as routine, null as relation, null as "column",
       privilege_type as privilege, rolname::text as role, is_grantable as grantable, grantee is not null as held
     from pg_proc p left join aclexplode(coalesce(proacl, acldefault('f', proowner))) on grantee <> proowner
     left join pg_roles r on r.oid = grantee
     where pronamespace = (select oid from pg_namespace where nspname = $1)`,
    [schema],
  );
  return { routines: rows.map(({ routine }) => routine), grants: rows.filter(({ held }) => held) };
}

/** To be called, inside a transaction, before things are dropped. Call the result once they have been made again. */
export async function saveGrants(sql: Sql, { schema }: Pick<Layout, "schema">): Promise<() => Promise<void>> {
  const table = inSchema({ schema }, "_schema");
  const nameOf = (grant: Grant): string => grantSql(schema, grant);
  async function read(): Promise<{ routines: string[]; grants: Grant[]; names: Set<string> }> {
    const { routines, grants: onRoutines } = await readRoutines(sql, schema);
    const grants = [...(await readGrants(sql, schema)), ...onRoutines];
    return { routines, grants, names: new Set(grants.map(nameOf)) };
  }
  const before = await read();
  const [{ recorded }] = await sql.query<{ recorded: string[] | null }>(
    `select initial_grants as recorded from ${table}`,
  );

  return async () => {
    const after = await read();
    const isBuiltIn = ({ routine, role }: Grant): boolean => role === null && before.routines.includes(routine ?? "");
    // Format 1 kept no record, so all but PostgreSQL's own grants count as made by hand.
    const initial = new Set(recorded ?? after.grants.filter(isBuiltIn).map(nameOf));
    const revoked = after.grants.filter((grant) => initial.has(nameOf(grant)) && !before.names.has(nameOf(grant)));
    for (const grant of revoked) await sql.exec(revokeSql(schema, grant));

    const manual = before.grants.filter((grant) => !initial.has(nameOf(grant)));
    const lost = manual.filter((grant) => revoked.length > 0 || !after.names.has(nameOf(grant)));
    await applyGrants(
      sql,
      schema,
      lost.filter(({ routine }) => !routine || after.routines.includes(routine)),
    );
    for (const grant of manual) after.names.delete(nameOf(grant));
    await sql.query(`update ${table} set initial_grants = $1`, [[...after.names]]);
  };
}
