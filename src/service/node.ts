import { requireLayout } from "../database/setup/maintenance.js";
import { whyNotSynced } from "../database/synced.js";
import type { IndexingOptions } from "./chain-group.js";
import { withConnection } from "./database.js";
import { type Indexing, startIndexing } from "./indexing.js";
import { type MonitorSettings, serveMonitor } from "./monitor.js";
import type { IndexingReport } from "./report.js";

/** What outlives one run of the indexers: the HTTP endpoints, and a place to ask for progress. */
export class IndexingNode {
  /** Called each time the schema has been made ready for a run. */
  onPrepared?: () => Promise<void>;
  #current?: { indexing: Indexing; options: IndexingOptions };
  #ready = false;
  #syncCheck?: Promise<string | undefined>;
  #closeServer?: () => void;

  async listen(settings: MonitorSettings): Promise<void> {
    this.#closeServer = await serveMonitor(settings, this);
  }

  /** Settles when no chain is running any more. Rejects if any has failed. */
  index(options: IndexingOptions): Promise<void> {
    const indexing = startIndexing(options);
    this.#current = { indexing, options };
    const announce = async (): Promise<void> => {
      this.#ready = true;
      await this.onPrepared?.();
    };
    // `done` reports a failure.
    indexing.prepared.then(announce).catch(() => {});
    return indexing.done;
  }

  isReady(): boolean {
    return this.#ready;
  }

  reports(): IndexingReport[] {
    return this.#current?.indexing.reports() ?? [];
  }

  async whyNotSynced(): Promise<string | undefined> {
    if (!this.#current || !this.#ready) return "The schema is not ready yet.";
    const { target, settings } = this.#current.options;
    // Probes that come together share a connection.
    this.#syncCheck ??= withConnection(target, async (sql) =>
      whyNotSynced(sql, await requireLayout(sql, settings.schema)),
    ).finally(() => {
      this.#syncCheck = undefined;
    });
    return this.#syncCheck;
  }

  /** Returns the height that the chain went back to. */
  async rewind(chainId: string, height: number): Promise<number> {
    if (!this.#current) return height;
    const { target, settings } = this.#current.options;
    const { rewindChain } = await import("../database/rewind.js");
    return withConnection(target, async (connection) =>
      rewindChain(connection, await requireLayout(connection, settings.schema), chainId, height),
    );
  }

  close(): void {
    this.#closeServer?.();
  }
}
