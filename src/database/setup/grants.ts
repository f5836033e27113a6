// What roles have been granted in a schema, to be granted again on objects that take the place of the old ones.

import { inSchema, quote } from "../names.js";
import type { Sql } from "../types.js";

export interface Grant {
  /** Null for the schema itself. */
  relation: string | null;
  column: string | null;
  /** For a grant on a function, in place of `relation`: its name with the schema and the types of its arguments. */
  routine?: string;
  privilege: string;
  /** Null for every role. */
  role: string | null;
  grantable: boolean;
}

export function readGrants(sql: Sql, schema: string): Promise<Grant[]> {
  return sql.query<Grant>(
    `select relation::text, "column"::text, privilege_type as privilege, rolname::text as role, is_grantable as grantable
     from (
       select oid as home, null::name as relation, null::name as "column", nspowner as owner, nspacl as acl from pg_namespace
       union all select relnamespace, relname, null, relowner, relacl from pg_class where relkind in ('r', 'v', 'm')
       union all select relnamespace, relname, attname, relowner, attacl
       from pg_class c join pg_attribute on attrelid = c.oid where attacl is not null and not attisdropped
     ) objects cross join aclexplode(acl) left join pg_roles r on r.oid = grantee
     where home = (select oid from pg_namespace where nspname = $1) and grantee <> owner`,
    [schema],
  );
}

function privilegeSql(schema: string, { relation, column, routine, privilege }: Grant): string {
  if (routine) return `${privilege} on routine ${routine}`;
  const object = relation === null ? `schema ${quote(schema)}` : inSchema({ schema }, relation);
  return `${privilege}${column === null ? "" : ` (${quote(column)})`} on ${object}`;
}

const roleSql = ({ role }: Grant): string => (role === null ? "public" : quote(role));

export function grantSql(schema: string, grant: Grant): string {
  return `grant ${privilegeSql(schema, grant)} to ${roleSql(grant)}${grant.grantable ? " with grant option" : ""}`;
}

export function revokeSql(schema: string, grant: Grant): string {
  return `revoke ${privilegeSql(schema, grant)} from ${roleSql(grant)}`;
}

/** Returns the grants whose table or column the schema lacks. Those of a role that has since been dropped are forgotten. */
export async function applyGrants(sql: Sql, schema: string, grants: Grant[]): Promise<Grant[]> {
  if (grants.length === 0) return [];
  const [{ roles, columns }] = await sql.query<{ roles: string[]; columns: Record<string, string[]> | null }>(
    `select array(select rolname::text from pg_roles) as roles,
       (select json_object_agg(relname, array(select attname from pg_attribute where attrelid = c.oid))
        from pg_class c join pg_namespace n on n.oid = relnamespace where nspname = $1) as columns`,
    [schema],
  );
  const relations = new Map(Object.entries(columns ?? {}));
  const hasObject = ({ relation, column }: Grant): boolean =>
    relation === null || (relations.has(relation) && (column === null || !!relations.get(relation)?.includes(column)));
  const valid = grants.filter(({ role }) => role === null || roles.includes(role));
  const statements = valid.filter(hasObject).map((grant) => grantSql(schema, grant));
  if (statements.length > 0) await sql.exec(statements.join(";\n"));
  return valid.filter((grant) => !hasObject(grant));
}
