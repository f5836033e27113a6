// Reads the change feed, for subscribers. Polling it works on a replica and behind a pooler.

import { inSchema } from "./names.js";
import type { RunStatement } from "./reader-types.js";
import type { Layout } from "./types.js";

/** What one commit did to one row. */
export type RowChange = [place: number, id: string, existed: boolean, exists: boolean];

export interface FeedCommit {
  number: number;
  /** Tells it from the commit of that number in another deployment, revision or restored backup. */
  digest: string;
  /** The entities that it changed without a record of the rows. */
  unrecorded: string[];
  /** Of the entity that was asked for: the new rows, the changed ones, then the removed ones. */
  changes: RowChange[];
}

export interface FeedPage {
  revision: number;
  newest: number;
  commits: FeedCommit[];
}

const MAX_PAGE_COMMITS = 200;
/** A page ends with the commit that takes it past this. */
const MAX_PAGE_ROWS = 5_000;

/** As SQL. `number` is an expression. */
function digestOf(layout: Layout, number: string): string {
  const madeAt = `select extract(epoch from made_at) from ${inSchema(layout, "_feed")} d where d.number = ${number}`;
  return `(select left(md5(concat_ws(' ', tableoid, revision, (${madeAt}))), 12) from ${inSchema(layout, "_schema")})`;
}

/** As SQL: the newest commit's number and digest, with a dot between them. */
export function newestCommit(layout: Layout): string {
  return `(select newest || '.' || ${digestOf(layout, "newest")} from ${inSchema(layout, "_log")})`;
}

export async function readNewest(run: RunStatement, layout: Layout): Promise<number> {
  const [[newest]] = await run(`select newest::text from ${inSchema(layout, "_log")}`, []);
  return Number(newest);
}

export async function readDigest(run: RunStatement, layout: Layout, number: number): Promise<string | null> {
  const [[digest]] = await run(`select ${digestOf(layout, "$1::bigint")}`, [number]);
  return digest;
}

/** The oldest commits that are on record after the one numbered `after`. */
export async function readFeedPage(
  run: RunStatement,
  layout: Layout,
  entity: string,
  after: number,
): Promise<FeedPage> {
  const table = (name: string): string => inSchema(layout, name);
  const changes = `select json_agg(json_build_array(place, id, existed, present) order by not present, existed, place)
    from (select place, min(id) as id, bool_or(not is_new) as existed, bool_or(is_new) as present
      from ${table("_feed_rows")} r where r.number = f.number and entity = $1 group by place) sides`;
  const commits = `select json_agg(json_build_object('number', number, 'digest', ${digestOf(layout, "f.number")},
      'unrecorded', unrecorded, 'changes', coalesce((${changes}), '[]')) order by number)
    from (select *, sum(row_count) over (order by number) - row_count as earlier from ${table("_feed")}
      where number > $2 order by number limit ${MAX_PAGE_COMMITS}) f where earlier < ${MAX_PAGE_ROWS}`;
  const [[page]] = await run(
    `select json_build_object('revision', revision, 'newest', newest, 'commits', coalesce((${commits}), '[]'))::text
     from ${table("_schema")}, ${table("_log")}`,
    [entity, after],
  );
  return JSON.parse(String(page));
}
