import { ChainloomError } from "../common/errors.js";
import type { Model } from "../project/model.js";
import { FORMAT_VERSION } from "./bookkeeping.js";
import { inSchema } from "./names.js";
import type { CutValues, HistoryMode, Layout, Sql } from "./types.js";

interface StoredLayout {
  format: number;
  revision: number;
  model: Model;
  history: HistoryMode;
  multi_chain: boolean;
  chains: string[];
  standard: boolean;
}

/** The SQL for `Layout.standardScalars`. It changes without a new revision, since it is nothing to the nodes. */
export function standardScalarsSql(place: Pick<Layout, "schema">): string {
  return `exists (select from ${inSchema(place, "_chains")} where config ->> 'scalars' = 'standard')`;
}

/** The version of the format in which Chainloom keeps this schema, or undefined if it does not keep it. */
async function readFormat(sql: Pick<Sql, "query">, schema: string): Promise<number | undefined> {
  const marks = await sql.query(
    `select from pg_attribute a join pg_class c on c.oid = a.attrelid join pg_namespace n on n.oid = c.relnamespace
     where n.nspname = $1 and c.relname = '_schema' and a.attname in ('only_row', 'format')`,
    [schema],
  );
  if (marks.length < 2) return undefined;
  const [{ format }] = await sql.query<StoredLayout>(`select format from ${inSchema({ schema }, "_schema")}`);
  if (format > FORMAT_VERSION) {
    throw new ChainloomError(
      "newer-format",
      `The schema "${schema}" was written by a newer Chainloom (format ${format}; this one reads up to ` +
        `${FORMAT_VERSION}). Nothing was changed. Upgrade Chainloom, or use another schema.`,
    );
  }
  return format;
}

/** The first five map letters alike. ICU's differs from them for a final sigma and a dotted I. */
const CASE_COLLATIONS = ["pg_c_utf8", "C.utf8", "C.UTF-8", "en_US.utf8", "en_US.UTF-8", "und-x-icu"];

type TextLayout = Pick<Layout, "byteOrder" | "caseCollation" | "cutValues">;

async function readTextLayout(sql: Pick<Sql, "query">, schema: string): Promise<TextLayout> {
  const [row] = await sql.query<{ byte_order: boolean; cases: string | null; cut: CutValues | null }>(
    `select byte_order,
       (select collname::text from pg_collation where collname = any($1::text[]) and getdatabaseencoding() = 'UTF8'
          and collnamespace = 'pg_catalog'::regnamespace and collencoding in (-1, pg_char_to_encoding('UTF8'))
        order by array_position($1::text[], collname::text) limit 1) as cases,
       (select json_object_agg(field, digests order by field) from (
          select field, array_agg(digest) as digests from ${inSchema({ schema }, "_cut_values")} group by 1) cut) as cut
     from ${inSchema({ schema }, "_schema")}`,
    [CASE_COLLATIONS],
  );
  const caseCollation = row.byte_order ? (row.cases ?? "default") : undefined;
  return { byteOrder: row.byte_order, caseCollation, cutValues: row.cut ?? undefined };
}

/** Undefined until a node has prepared the schema. */
export async function readLayout(sql: Pick<Sql, "query">, schema: string): Promise<Layout | undefined> {
  const format = await readFormat(sql, schema);
  if (format === undefined) return undefined;
  const [{ revision, model, history, multi_chain, chains, standard }] = await sql.query<StoredLayout>(
    `select revision, model, history, multi_chain, ${standardScalarsSql({ schema })} as standard,
       array(select chain_id from ${inSchema({ schema }, "_chains")} order by ordinal) as chains
     from ${inSchema({ schema }, "_schema")}`,
  );
  return {
    schema,
    format,
    model,
    history,
    multiChain: multi_chain,
    revision,
    chains,
    ...(format >= 2 && (await readTextLayout(sql, schema))),
    ...(standard && { standardScalars: true }),
  };
}
