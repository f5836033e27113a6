// What the status page shows.

import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { VERSION } from "../../common/version.js";
import { currentTable, inSchema } from "../../database/names.js";
import type { Reader } from "../../database/reader-types.js";
import type { Layout } from "../../database/types.js";
import type { Catalog, Served } from "../catalog.js";
import { type ChainReport, readChainReports } from "../health.js";
import { exampleQueries } from "./examples.js";

interface Sample {
  at: number;
  lag?: number;
  eventsPerSecond: number;
}

interface ChainPast {
  samples: Sample[];
  lastError?: { at?: number; message: string };
}

interface RowCount {
  entity: string;
  rows: number;
  /** False if it comes from PostgreSQL's statistics. */
  exact: boolean;
}

const SAMPLE_MS = 2_000;
const MOST_SAMPLES = 300;
const MOST_ROLLBACKS = 8;
/** A larger table is not counted row by row. */
const MOST_COUNTED = 100_000;
const COUNTS_KEPT_MS = 5_000;

export class StatusReporter {
  private readonly pasts = new Map<string, ChainPast>();
  private readonly stopping = new AbortController();
  /** However many pages are open, the tables are counted once. */
  private readonly counts = new LRUCache<Served, RowCount[]>({
    max: 1,
    ttl: COUNTS_KEPT_MS,
    ignoreFetchAbort: true,
    fetchMethod: ({ layout }) => this.countRows(layout),
  });

  constructor(
    private readonly catalog: Catalog,
    private readonly reader: Reader,
    private readonly hasPlayground: boolean,
  ) {}

  /** Keeps the last minutes, so that a page has its charts as soon as it opens. */
  async follow(): Promise<void> {
    const { signal } = this.stopping;
    do {
      const layout = this.catalog.served?.layout;
      // The catalog reports a database that is away.
      const chains = layout ? await readChainReports(this.reader, layout).catch(() => []) : [];
      for (const chain of chains) this.remember(chain);
    } while (await sleep(SAMPLE_MS, true, { signal }).catch(() => false));
  }

  stop(): void {
    this.stopping.abort();
  }

  async report(): Promise<object> {
    const { served, problem, schemaName } = this.catalog;
    const about = { schema: schemaName, version: VERSION, now: Date.now(), problem, playground: this.hasPlayground };
    if (!served || problem) return { ...about, chains: [], rollbacks: [], tables: [], examples: [] };
    const chains = await readChainReports(this.reader, served.layout);
    return {
      ...about,
      chains: chains.map((chain) => ({ ...chain, samples: [], ...this.pasts.get(chain.chainId) })),
      rollbacks: await this.readRollbacks(served.layout),
      tables: await this.counts.fetch(served),
      examples: exampleQueries(served),
    };
  }

  private remember({ chainId, lag, eventsPerSecond, error, errorAt }: ChainReport): void {
    const { samples = [], lastError } = this.pasts.get(chainId) ?? {};
    const at = Date.now();
    this.pasts.set(chainId, {
      samples: [...samples.slice(1 - MOST_SAMPLES), { at, lag, eventsPerSecond }],
      lastError: error ? { at: errorAt, message: error } : lastError,
    });
  }

  private readRollbacks(layout: Layout): Promise<object[]> {
    return this.reader.query(
      `select chain_id as "chainId", from_height::float8 as "from", to_height::float8 as "to", reason,
         (extract(epoch from made_at) * 1000)::float8 as at
       from ${inSchema(layout, "_rollbacks")} order by id desc limit ${MOST_ROLLBACKS}`,
    );
  }

  private async countRows(layout: Layout): Promise<RowCount[]> {
    const counts: RowCount[] = [];
    for (const entity of layout.model.entities) {
      const table = currentTable(layout, entity);
      const [[counted, estimated]] = await this.reader.run(
        `select (select count(*) from (select from ${table} limit ${MOST_COUNTED}) some_rows)::text,
           greatest(reltuples::bigint, pg_stat_get_live_tuples(oid))::text from pg_class where oid = $1::text::regclass`,
        [table],
      );
      const exact = Number(counted) < MOST_COUNTED;
      counts.push({ entity: entity.name, rows: Math.max(Number(counted), exact ? 0 : Number(estimated)), exact });
    }
    return counts;
  }
}
