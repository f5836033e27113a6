// Chainloom touches only what it created, and never uses CASCADE.

import { ChainloomError } from "../../common/errors.js";
import { shellWord } from "../../common/shell.js";
import { quote } from "../names.js";
import { readPromotions } from "../promotions.js";
import { execUnless } from "../savepoint.js";
import type { Sql } from "../types.js";
import { literal } from "./ddl.js";

const OUR_COMMENT = "Created by Chainloom";
const HAS_DEPENDENTS = "2BP01";

interface Namespace {
  ours: boolean;
  tables: string[];
}

export async function describeSchema(sql: Sql, schema: string): Promise<Namespace | undefined> {
  const [found] = await sql.query<Namespace>(
    `select obj_description(n.oid, 'pg_namespace') is not distinct from $2 as ours,
       array(select relname::text from pg_class where relnamespace = n.oid and relkind in ('r', 'p', 'v', 'm', 'f')
             order by 1) as tables
     from pg_namespace n where nspname = $1`,
    [schema, OUR_COMMENT],
  );
  return found;
}

export function notOurs(schema: string, { tables }: Namespace): ChainloomError {
  const subQuery = tables.some((table) => table.startsWith("_metadata"));
  const contents =
    tables.length > 0 ? ` It holds ${tables.slice(0, 5).join(", ")}${tables[5] ? " and more" : ""}.` : "";
  const adopt = `\nTo go on from what SubQuery has indexed:\n  chainloom adopt ${shellWord(`--from-schema=${schema}`)} ${shellWord(`--db-schema=${schema}_2`)}`;
  return new ChainloomError(
    "foreign-schema",
    `The schema "${schema}" was not created by Chainloom${subQuery ? " but, it seems, by SubQuery" : ""}, so it is ` +
      `left as it is.${contents} Name another with --db-schema.${subQuery ? adopt : ""}`,
  );
}

export async function refuseStableName(sql: Sql, name: string): Promise<void> {
  const [promotion] = await readPromotions(sql, name);
  if (!promotion) return;
  throw new ChainloomError(
    "wrong-schema",
    `"${name}" is only a name, which now stands for "${promotion.schema}". Nothing was changed. Give --db-schema a schema itself.`,
  );
}

/** Creates the schema. An empty one is used as it is, since a role may not be allowed to create its own. */
export async function claimSchema(sql: Sql, schema: string): Promise<void> {
  await refuseStableName(sql, schema);
  const found = await describeSchema(sql, schema);
  if (!found) {
    await sql.exec(`create schema ${quote(schema)}; comment on schema ${quote(schema)} is ${literal(OUR_COMMENT)}`);
  } else if (schema === "public" || (!found.ours && found.tables.length > 0)) {
    throw notOurs(schema, found);
  }
}

/** Runs a DROP. False, with nothing changed, if something else depends on what it names. */
export function dropUnlessNeeded(sql: Sql, statement: string): Promise<boolean> {
  return execUnless(sql, statement, HAS_DEPENDENTS);
}
