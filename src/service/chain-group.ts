import { ChainloomError, codedMessageOf, codeOf, publicMessageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { unlessAborted } from "../common/promises.js";
import { readLayout } from "../database/layout.js";
import { forgetOrphans, wipeSchema } from "../database/setup/maintenance.js";
import { actionFor } from "../database/setup/plan.js";
import { prepareSchema, type SchemaRequest } from "../database/setup/prepare.js";
import type { DatabaseTarget, Layout } from "../database/types.js";
import { hashHandlers, PROJECT_REBUILT } from "../indexer/handlers-hash.js";
import { startIndexer } from "../indexer/indexer.js";
import type { SharedIndexer } from "../indexer/shared-indexer.js";
import type { ChainStatus, IndexedChain, Indexer, IndexerOptions } from "../indexer/types.js";
import type { Project } from "../project/manifest.js";
import { shownPath } from "../project/text-file.js";
import { createChainSync } from "../sync/chain-sync.js";
import { withConnection, withConnectionRetries } from "./database.js";
import { Hooks } from "./hooks/hooks.js";
import { readUserFiles } from "./project-files.js";
import { type IndexingReport, startingStatus } from "./report.js";
import {
  indexerSettings,
  isMultiChain,
  type NodeSettings,
  type SchemaSettings,
  syncOptions,
  wantedHistory,
} from "./settings.js";

export interface IndexingOptions {
  project: Project;
  /** Reads the project from disk again. */
  reload(): Promise<Project>;
  settings: NodeSettings;
  target: DatabaseTarget;
  signal: AbortSignal;
}

interface Link extends IndexedChain {
  genesisHash?: string;
  metadata?: Record<string, string>;
}

export function schemaRequest(
  project: Project,
  settings: SchemaSettings,
  chains: SchemaRequest["chains"] = project.chains.map((manifest) => ({ manifest })),
): SchemaRequest {
  return {
    schema: settings.schema,
    model: project.model,
    history: wantedHistory(project, settings),
    multiChain: isMultiChain(project, settings),
    chains: chains.map(({ manifest, genesisHash, metadata }) => ({ manifest, genesisHash, metadata })),
    files: readUserFiles(project.root),
    development: settings.development,
    logger: log,
  };
}

async function connectLink(link: Link, signal: AbortSignal): Promise<void> {
  try {
    Object.assign(link, await link.sync.connect(signal));
  } catch (error) {
    if (!(error instanceof ChainloomError)) throw error;
    throw new ChainloomError(error.code, `${shownPath(link.manifest.file)}: ${error.message}`);
  }
}

function damaged({ schema }: Layout): ChainloomError {
  return new ChainloomError(
    "schema-damaged",
    `A table of the schema "${schema}" is missing, as if dropped or renamed by hand. Put it back, or run ` +
      '"chainloom force-clean" and index again.',
  );
}

/** The chains that start and fail together: one, or all of them under `--ordered`. It outlives changes of the schema. */
export class ChainGroup {
  links: Link[] = [];
  /** Settles once the endpoints have shown which chains they serve. */
  connected: Promise<unknown> = Promise.resolve();
  readonly #options: IndexingOptions;
  readonly #chainIds: string[];
  readonly #shared: SharedIndexer | undefined;
  #project: Project;
  #needsTimes: boolean;
  #openedAt = 0;
  #indexer?: Indexer;
  #failure?: string;
  /** The revision at which a table was last found missing. */
  #damagedRevision?: number;

  /** `shared` merges this chain with others, if history is by time. */
  constructor(options: IndexingOptions, chainIds: string[], shared?: SharedIndexer) {
    this.#shared = shared;
    this.#options = options;
    this.#chainIds = chainIds;
    this.#project = options.project;
    this.#needsTimes = options.settings.ordered || wantedHistory(options.project, options.settings) === "time";
    this.#open();
  }

  reports(): IndexingReport[] {
    const statuses = this.#indexer?.status();
    const failure: Partial<ChainStatus> = this.#failure
      ? { state: "failed", healthy: false, error: this.#failure }
      : {};
    return this.links.map(({ manifest, sync, genesisHash }, position) => {
      const syncStatus = sync.status();
      const status = statuses?.[position] ?? startingStatus(manifest, syncStatus, this.#openedAt);
      return { ...status, ...failure, family: manifest.family, genesisHash, sync: syncStatus };
    });
  }

  /** Indexes until the chains end or fail, or the signal aborts. `prepared` is absent if their genesis is unchecked. */
  async run(prepared?: Layout): Promise<void> {
    try {
      for (let layout = prepared; ; layout = undefined) {
        await this.connected;
        layout ??= await this.#prepare();
        // The stored history outranks the flags, from which this was guessed.
        const needsTimes = this.#options.settings.ordered || layout.history === "time";
        if (needsTimes === this.#needsTimes && (await this.#index(layout))) return;
        this.#needsTimes = needsTimes;
        await this.close();
        this.#project = await this.#options.reload();
        this.#open();
      }
    } catch (error) {
      if (this.#options.signal.aborted) return;
      this.#failure = publicMessageOf(error);
      throw error;
    } finally {
      this.#shared?.forget(this.#chainIds[0]);
      await this.close();
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.links.map(({ sync }) => sync.close()));
  }

  #open(): void {
    const { settings, signal } = this.#options;
    this.#indexer = undefined;
    this.#openedAt = Date.now();
    this.links = this.#chainIds.map((chainId) => {
      const manifest = this.#project.chains.find((chain) => chain.chainId === chainId);
      if (!manifest) throw new ChainloomError("chain-removed", `The project no longer has chain ${chainId}.`);
      const options = syncOptions(manifest, settings, this.#needsTimes);
      const sync = createChainSync(manifest, options, log.child({ chain: chainId }));
      return { manifest, sync, handlersHash: hashHandlers(manifest) };
    });
    const connecting = this.links.map((link) => connectLink(link, signal));
    this.connected = unlessAborted(Promise.all(connecting), signal);
    // The promise is awaited later.
    this.connected.catch(() => {});
  }

  #prepare(): Promise<Layout> {
    const { settings, target, signal } = this.#options;
    const request = { ...schemaRequest(this.#project, settings, this.links), reloaded: true };
    return withConnectionRetries(target, (connection) => prepareSchema(connection, request), signal);
  }

  /** False if indexing is to begin again, with the project as it now is on disk. */
  async #index(layout: Layout): Promise<boolean> {
    const { settings, target, signal } = this.#options;
    signal.throwIfAborted();
    const hooks = new Hooks({
      manifests: this.links.map(({ manifest }) => manifest),
      env: this.#project.env,
      timeoutSeconds: settings.timeoutSeconds,
      target,
      layout,
      statuses: () => indexer.status(),
    });
    const shared = layout.history === "time" ? this.#shared : undefined;
    const options: IndexerOptions = {
      ...indexerSettings(settings, layout, shared ? this.#project.chains.length : this.links.length),
      chains: this.links,
      env: this.#project.env,
      target,
      layout,
      onLeading: () => hooks.onLeading(),
    };
    const indexer = shared ? shared.start(options) : startIndexer(options);
    this.#indexer = indexer;
    try {
      await unlessAborted(Promise.race([indexer.done.then(() => hooks.finish()), hooks.failed]), signal);
      return true;
    } catch (error) {
      hooks.stop();
      await indexer.stop();
      signal.throwIfAborted();
      await this.#recover(error, layout);
      return false;
    } finally {
      hooks.stop();
    }
  }

  /** Returns if indexing can begin again, after a wipe if the manifest says so. Otherwise rethrows `error`. */
  async #recover(error: unknown, layout: Layout): Promise<void> {
    const { target, signal } = this.#options;
    const manifests = this.links.map(({ manifest }) => manifest);
    const code = codeOf(error);
    // A handler may trip over a change of the tables before any commit has noticed it.
    const current = await withConnection(target, (sql) => readLayout(sql, layout.schema), signal).catch(() => layout);
    if (!current) {
      throw new ChainloomError("schema-removed", `The schema "${layout.schema}" was removed while this node ran.`);
    }
    // `layout` itself stands in for a database that could not be read.
    if (code === "schema-changed" && current !== layout && current.revision === layout.revision) {
      if (this.#damagedRevision === layout.revision) throw damaged(layout);
      this.#damagedRevision = layout.revision;
    }
    if (code === "schema-changed" || current.revision !== layout.revision) {
      log.info(`The schema "${layout.schema}" has changed, so the project is read again`);
      return;
    }
    if (code === PROJECT_REBUILT) return log.info("The project has been built anew, so it is read again");
    const reason = code === "reorg-too-deep" ? "rollback" : code === "reindex-asked" ? "manual" : undefined;
    const action = reason ? actionFor(reason, manifests) : "exception";
    if (action === "exception") throw error;
    if (action === "wipe") await withConnectionRetries(target, (connection) => wipeSchema(connection, layout), signal);
    else await withConnectionRetries(target, (connection) => forgetOrphans(connection, layout, this.#chainIds), signal);
    log.warn(`${codedMessageOf(error)}\nThe manifest sets reindex.${reason} to ${action}, which has now been done.`);
  }
}
