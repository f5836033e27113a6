// The stored answers of effects. They are written apart from commits, since they hold for any fork of a chain.

import { ChainloomError } from "../common/errors.js";
import { hideSecrets } from "../common/secrets.js";
import { inSchema } from "./names.js";
import type { Layout, Sql } from "./types.js";

export interface EffectRow {
  key: string;
  name: string;
  input: string;
  answer: string;
}

type Answers = Pick<EffectRow, "key" | "answer">[];

export interface EffectTable {
  read(keys: string[]): Promise<Answers>;
  /** Gives the answers that are then stored. Where another node was first, that is its answer. */
  write(rows: EffectRow[]): Promise<Answers>;
}

export function createEffectTable(sql: Sql, layout: Layout): EffectTable {
  const table = inSchema(layout, "_effects");
  return {
    read: (keys) => sql.query(`select key, answer from ${table} where key = any($1::text[])`, [keys]),
    write: (rows) =>
      // In the order of keys, two nodes cannot deadlock.
      sql.query(
        `insert into ${table} as stored (key, name, input, answer)
         select * from unnest($1::text[], $2::text[], $3::text[], $4::text[]) order by 1
         on conflict (key) do update set answer = stored.answer returning key, answer`,
        [
          rows.map(({ key }) => key),
          rows.map(({ name }) => name),
          rows.map(({ input }) => hideSecrets(input)),
          rows.map(({ answer }) => answer),
        ],
      ),
  };
}

/** Drops every answer of these effects, and returns how many that was. */
export async function forgetEffects(sql: Sql, layout: Pick<Layout, "schema">, names: string[]): Promise<number> {
  const table = inSchema(layout, "_effects");
  const known = (await sql.query<{ name: string }>(`select distinct name from ${table} order by 1`)).map(
    ({ name }) => name,
  );
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    const others = known.length > 0 ? `Those that have some are: ${known.join(", ")}.` : "No effect has any.";
    throw new ChainloomError(
      "bad-setting",
      `The effect "${unknown}" has no stored answer. ${others} Nothing was changed.`,
    );
  }
  const [{ count }] = await sql.query<{ count: number }>(
    `with dropped as (delete from ${table} where name = any($1::text[]) returning 1) select count(*)::int as count from dropped`,
    [names],
  );
  return count;
}
