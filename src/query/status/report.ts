// What the status page shows.

import { setTimeout as sleep } from "node:timers/promises";
import { VERSION } from "../../common/version.js";
import { currentTable, inSchema } from "../../database/names.js";
import type { Reader } from "../../database/reader-types.js";
import { rowCountSql } from "../../database/row-counts.js";
import type { Layout } from "../../database/types.js";
import type { Catalog } from "../catalog.js";
import { type ChainReport, readChainReports } from "../health.js";
import { literal } from "../sql/fragment.js";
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
const MAX_SAMPLES = 300;
const MAX_ROLLBACKS = 8;

export class StatusReporter {
  readonly #pasts = new Map<string, ChainPast>();
  readonly #stopping = new AbortController();
  readonly #catalog: Catalog;
  readonly #reader: Reader;
  readonly #hasPlayground: boolean;

  constructor(catalog: Catalog, reader: Reader, hasPlayground: boolean) {
    this.#catalog = catalog;
    this.#reader = reader;
    this.#hasPlayground = hasPlayground;
  }

  /** Keeps the last minutes, so that a page has its charts as soon as it opens. */
  async follow(): Promise<void> {
    const { signal } = this.#stopping;
    do {
      const layout = this.#catalog.served?.layout;
      // The catalog reports a database that is away.
      const chains = layout ? await readChainReports(this.#reader, layout).catch(() => []) : [];
      for (const chain of chains) this.#remember(chain);
    } while (await sleep(SAMPLE_MS, true, { signal }).catch(() => false));
  }

  stop(): void {
    this.#stopping.abort();
  }

  async report(): Promise<object> {
    const { served, problem, schemaName } = this.#catalog;
    const about = { schema: schemaName, version: VERSION, now: Date.now(), problem, playground: this.#hasPlayground };
    if (!served || problem) return { ...about, chains: [], rollbacks: [], tables: [], examples: [] };
    const chains = await readChainReports(this.#reader, served.layout);
    return {
      ...about,
      chains: chains.map((chain) => ({ ...chain, samples: [], ...this.#pasts.get(chain.chainId) })),
      rollbacks: await this.#readRollbacks(served.layout),
      tables: await this.#countRows(served.layout),
      examples: exampleQueries(served),
    };
  }

  #remember({ chainId, lag, eventsPerSecond, error, errorAt }: ChainReport): void {
    const { samples = [], lastError } = this.#pasts.get(chainId) ?? {};
    const at = Date.now();
    this.#pasts.set(chainId, {
      samples: [...samples.slice(1 - MAX_SAMPLES), { at, lag, eventsPerSecond }],
      lastError: error ? { at: errorAt, message: error } : lastError,
    });
  }

  #readRollbacks(layout: Layout): Promise<object[]> {
    return this.#reader.query(
      `select chain_id as "chainId", from_height::float8 as "from", to_height::float8 as "to", reason,
         (extract(epoch from made_at) * 1000)::float8 as at
       from ${inSchema(layout, "_rollbacks")} order by id desc limit ${MAX_ROLLBACKS}`,
    );
  }

  /** Format 1 keeps no counts. */
  async #countRows(layout: Layout): Promise<RowCount[]> {
    const { entities } = layout.model;
    const exact = layout.format >= 2;
    const counts = entities.map((entity) =>
      exact
        ? rowCountSql(layout, entity)
        : `(select greatest(reltuples::bigint, pg_stat_get_live_tuples(oid)) from pg_class
            where oid = ${literal(currentTable(layout, entity)).text}::regclass)`,
    );
    const [[list]] = await this.#reader.run(`select to_json(array[${counts}]::bigint[])::text`, []);
    const rows: number[] = JSON.parse(String(list));
    return entities.map(({ name }, i) => ({ entity: name, rows: rows[i], exact }));
  }
}
