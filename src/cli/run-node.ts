import { postgresTarget } from "../database/target.js";
import { IndexingNode } from "../service/node.js";
import { tlsFiles } from "./flags.js";
import { type IndexingFlags, nodeSettings } from "./node-flags.js";
import { projectLoader, schemaName } from "./open-project.js";
import { showProgress } from "./progress.js";

export async function runNode(flags: IndexingFlags, signal: AbortSignal): Promise<void> {
  const target = postgresTarget(process.env, tlsFiles(flags));
  const reload = await projectLoader(flags);
  const project = await reload();
  const settings = nodeSettings(flags, schemaName(flags, project.root));
  const node = new IndexingNode();
  await node.listen(flags);
  const endProgress = showProgress(() => node.reports());
  try {
    await node.index({ project, reload, settings, target, signal });
  } finally {
    endProgress();
    node.close();
  }
}
