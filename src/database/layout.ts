import { ChainloomError } from "../common/errors.js";
import type { Model } from "../project/model.js";
import { FORMAT_VERSION } from "./bookkeeping.js";
import { inSchema } from "./names.js";
import type { HistoryMode, Layout, Sql } from "./types.js";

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
    ...(standard && { standardScalars: true }),
  };
}
