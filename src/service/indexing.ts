import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError, codedMessageOf, codeOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { keepHeapsSmall } from "../common/memory.js";
import { isServerBusy } from "../database/connection.js";
import { refuseTransactionPooler } from "../database/pooler.js";
import { prepareSchema } from "../database/setup/prepare.js";
import { describeTarget } from "../database/target.js";
import type { Connection, Layout } from "../database/types.js";
import { SharedIndexer } from "../indexer/shared-indexer.js";
import { mappingFilesOf, type Project } from "../project/manifest.js";
import { shownPath } from "../project/text-file.js";
import { ChainGroup, type IndexingOptions, schemaRequest } from "./chain-group.js";
import { isPassing, withConnection, withConnectionRetries } from "./database.js";
import type { IndexingReport } from "./report.js";
import { wantedHistory } from "./settings.js";

/** How long chains that can begin wait for another's endpoints, so that a wrong one is found before any change. */
const CONNECT_PATIENCE_MS = 3000;

export interface Indexing {
  /** Resolves once the schema is ready. A rejection means that nothing was changed, and `done` rejects as well. */
  prepared: Promise<Layout>;
  /** Settles when no chain is running any more. Rejects if any has failed. */
  done: Promise<void>;
  reports(): IndexingReport[];
}

/** Indexes a project's chains. Unless their order is strict, each starts and fails by itself. */
export function startIndexing(options: IndexingOptions): Indexing {
  keepHeapsSmall();
  const { project, settings, signal } = options;
  const ignored = [...new Set(project.chains.flatMap((manifest) => manifest.ignored))];
  if (ignored.length > 0)
    log.info(`These manifest settings have no meaning here and are ignored: ${ignored.join(", ")}`);

  const chainIds = project.chains.map(({ chainId }) => chainId);
  const shared = settings.ordered === undefined && chainIds.length > 1 ? new SharedIndexer(chainIds) : undefined;
  const groups = (settings.ordered ? [chainIds] : chainIds.map((id) => [id])).map(
    (ids) => new ChainGroup(options, ids, shared),
  );
  const preparing = prepare(options, groups);

  async function run(): Promise<void> {
    const { layout, checked } = await preparing.catch(async (error: unknown) => {
      await Promise.all(groups.map((group) => group.close()));
      throw error;
    });
    if (groups.length === 1) return groups[0].run(layout);
    const failed: string[] = [];
    const running = groups.map((group, position) =>
      group.run(checked.includes(group) ? layout : undefined).catch((error: unknown) => {
        failed.push(chainIds[position]);
        log.error({ chain: chainIds[position] }, codedMessageOf(error));
      }),
    );
    await Promise.all(running);
    if (failed.length === 0) return;
    throw new ChainloomError("chains-failed", `Chain ${failed.join(" and chain ")} failed; the log above says why.`);
  }

  const prepared = preparing.then(({ layout }) => layout);
  prepared.catch(() => {});
  return {
    prepared,
    done: run().catch((error: unknown) => {
      if (!signal.aborted) throw error;
    }),
    reports: () => groups.flatMap((group) => group.reports()),
  };
}

async function prepare(
  { project, settings, target, signal }: IndexingOptions,
  groups: ChainGroup[],
): Promise<{ layout: Layout; checked: ChainGroup[] }> {
  requireBundles(project);
  log.info(`Using ${describeTarget(target)}`);
  let checked: ChainGroup[] = [];
  let reached = false;
  async function attempt(connection: Connection): Promise<Layout> {
    reached = true;
    await refuseTransactionPooler(connection, target);
    checked = await firstConnected(groups);
    const links = groups.flatMap((group) => group.links);
    return prepareSchema(connection, schemaRequest(project, settings, links));
  }
  // A database that is away at the start is taken for a wrong setting, and is not waited for.
  const layout = await withConnection(target, attempt, signal).catch((error: unknown) => {
    if (!isServerBusy(error) && (!reached || !isPassing(error))) throw error;
    return withConnectionRetries(target, attempt, signal);
  });
  const wanted = wantedHistory(project, settings);
  const history = layout.history === "off" ? "no history" : `history by ${layout.history}`;
  const note = layout.history === wanted ? "" : ", as at its first start, which outranks the flags";
  log.info(`The schema "${layout.schema}" is ready, with ${history}${note}`);
  return { layout, checked };
}

/** A project that cannot run must not be the cause of a change, let alone a wipe. */
function requireBundles({ chains }: Project): void {
  const missing = mappingFilesOf(chains).find((file) => !existsSync(file));
  if (!missing) return;
  const message = `The mapping file ${shownPath(missing)} does not exist. Run "chainloom codegen" and "chainloom build".`;
  throw new ChainloomError("mapping-missing", message);
}

/** The groups whose endpoints answer in good time: at least one. An endpoint of another chain fails them all. */
async function firstConnected(groups: ChainGroup[]): Promise<ChainGroup[]> {
  const connected: ChainGroup[] = [];
  const attempts = groups.map((group) => group.connected.then(() => connected.push(group)));
  const settled = attempts.map((attempt) =>
    attempt.catch((error: unknown) => {
      if (codeOf(error) === "wrong-chain") throw error;
    }),
  );
  const first = Promise.any(attempts).catch((all: AggregateError) => Promise.reject(all.errors[0]));
  const patience = first.then(() => sleep(CONNECT_PATIENCE_MS, undefined, { ref: false }));
  await Promise.race([Promise.all([first, ...settled]), patience]);
  return [...connected];
}
