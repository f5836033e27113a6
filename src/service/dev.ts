import { relative, resolve } from "node:path";
import { codedMessageOf, codeOf } from "../common/errors.js";
import { log } from "../common/log.js";
import type { IndexingOptions } from "./chain-group.js";
import { compileProject, outputFolders } from "./compile.js";
import type { IndexingNode } from "./node.js";
import { watchSources } from "./watch.js";

/** No save can mend these, and the API would meanwhile serve a schema that is not its own. */
const REFUSED_SCHEMA: unknown[] = ["wrong-schema", "foreign-schema"];

/** Builds and indexes the project from its first block, and again after each save, until the signal aborts. */
export async function develop(
  node: IndexingNode,
  root: string,
  options: Omit<IndexingOptions, "project">,
): Promise<void> {
  const { reload, settings, signal } = options;
  const refused = new AbortController();
  let outputs: string[] = [];
  let stopIndexing = async (): Promise<void> => {};

  function showError(error: unknown): void {
    if (REFUSED_SCHEMA.includes(codeOf(error))) refused.abort(error);
    else log.error(`${codedMessageOf(error)}\nWaiting for the next save.`);
  }

  async function rebuild(): Promise<void> {
    const project = await reload();
    outputs = [...outputFolders(project), ...(settings.cache?.folder ? [resolve(settings.cache.folder)] : [])];
    await compileProject(project);
    // Only now, so that after a mistake the last good build goes on.
    await stopIndexing();
    const run = new AbortController();
    const done = node.index({ ...options, project, signal: AbortSignal.any([signal, run.signal]) }).catch(showError);
    stopIndexing = () => {
      run.abort();
      return done;
    };
  }

  // Started first, so that a save during a build is not missed.
  const watcher = await watchSources(root, () => outputs);
  try {
    for (;;) {
      await rebuild().catch(showError);
      const changed = await watcher.changes(AbortSignal.any([signal, refused.signal]));
      const names = changed.map((path) => relative(root, path)).join(", ");
      log.info(`Building and indexing again, after a change of ${names}`);
    }
  } catch (error) {
    if (!signal.aborted) throw refused.signal.reason ?? error;
  } finally {
    await Promise.all([watcher.close(), stopIndexing()]);
  }
}
