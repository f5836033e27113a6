// Finds the setting of PostgreSQL that holds a backfill back, from what the node's own connections are seen to wait for.

import type { Sql } from "./types.js";

const SMALL_CACHE = { setting: "shared_buffers", advice: "is too small for the tables in use" };
const SLOW_FLUSH = { setting: "synchronous_commit", advice: "makes commits wait for the disk or a standby" };
const SMALL_WAL = { setting: "max_wal_size", advice: "is too small for this rate of writing" };
const SMALL_WAL_BUFFERS = { setting: "wal_buffers", advice: "is too small for these commits" };

/** By wait event, in lower case since PostgreSQL 17 spells them differently. */
const CAUSES: Record<string, typeof SMALL_CACHE> = {
  datafileread: SMALL_CACHE,
  datafilewrite: SMALL_CACHE,
  walsync: SLOW_FLUSH,
  syncrep: SLOW_FLUSH,
  walinitwrite: SMALL_WAL,
  walinitsync: SMALL_WAL,
  walwrite: SMALL_WAL_BUFFERS,
};

const MIN_SAMPLES = 10;
const MAX_SAMPLES = 40;
/** Of the samples, for one cause to be named. */
const MIN_SHARE = 0.3;
/** Checkpoints come each time half of `max_wal_size` is written, and PostgreSQL itself warns if that takes under 30 s. */
const MIN_WAL_FILL_MS = 60_000;

interface Sample {
  events: string[];
  atMs: number;
  /** How many times `max_wal_size` has been written in all. */
  walFills: number;
  settings: Record<string, string>;
}

export class LimitingSetting {
  #samples: Sample[] = [];

  /** `sql` is one of the connections named `applicationName`. */
  async sample(sql: Pick<Sql, "query">, applicationName: string): Promise<void> {
    const [sample] = await sql.query<Sample>(
      `select array(select lower(wait_event) from pg_stat_activity where application_name = $1 and state = 'active') as events,
         (extract(epoch from clock_timestamp()) * 1000)::float8 as "atMs",
         ((pg_current_wal_lsn() - '0/0') / pg_size_bytes(current_setting('max_wal_size')))::float8 as "walFills",
         (select json_object_agg(name, current_setting(name)) from unnest($2::text[]) name) as settings`,
      [applicationName, Object.values(CAUSES).map(({ setting }) => setting)],
    );
    this.#samples = [...this.#samples.slice(1 - MAX_SAMPLES), sample];
  }

  forget(): void {
    this.#samples = [];
  }

  /** Undefined while PostgreSQL is simply at work. */
  get advice(): string | undefined {
    const samples = this.#samples;
    if (samples.length < MIN_SAMPLES) return undefined;
    const [first, last] = [samples[0], samples[samples.length - 1]];
    const shareOf = (cause: unknown): number =>
      samples.filter(({ events }) => events.some((event) => CAUSES[event] === cause)).length / samples.length;
    const [waited] = Object.values(CAUSES).sort((a, b) => shareOf(b) - shareOf(a));
    const fillsQuickly = (last.walFills - first.walFills) * MIN_WAL_FILL_MS > last.atMs - first.atMs;
    const cause = shareOf(waited) >= MIN_SHARE ? waited : fillsQuickly ? SMALL_WAL : undefined;
    return cause && `PostgreSQL's ${cause.setting} (${last.settings[cause.setting]}) ${cause.advice}`;
  }
}
