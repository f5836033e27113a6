// `status`, `reindex` and `force-clean`.

import { existsSync } from "node:fs";
import { ChainloomError, codeOf } from "../common/errors.js";
import { hideSecrets } from "../common/secrets.js";
import { dryRun } from "../database/dry-run.js";
import { forgetEffects } from "../database/effects.js";
import { resolveName } from "../database/promotions.js";
import { rewindChain } from "../database/rewind.js";
import { upgradeFormat } from "../database/setup/format.js";
import { removeSchema, requireLayout, wipeSchema } from "../database/setup/maintenance.js";
import { changeSchema } from "../database/setup/transaction.js";
import { namesPostgres } from "../database/target.js";
import { joinTransaction } from "../database/transaction-scope.js";
import type { Connection } from "../database/types.js";
import type { ChainStatus } from "../indexer/types.js";
import { loadProject } from "../project/load.js";
import type { ChainManifest, Project } from "../project/manifest.js";
import { deploymentLines, listDeployments } from "../release/list.js";
import { withConnection } from "../service/database.js";
import { readDeploymentStatus } from "../service/deployment-status.js";
import { openDatabase, readNote } from "../service/embedded.js";
import { stateFolder } from "../service/settings.js";
import { tlsFiles } from "./flags.js";
import type { ProjectFlags } from "./node-flags.js";
import { deploymentId, schemaName } from "./open-project.js";
import { progressLines } from "./progress.js";
import { print } from "./terminal.js";

export interface MaintenanceFlags extends ProjectFlags {
  json?: boolean;
  all?: boolean;
  targetHeight?: number;
  chainId?: string;
  wipe?: boolean;
  forgetEffect?: string[];
  immune?: boolean;
  dryRun?: boolean;
}

interface Subject {
  schema: string;
  /** None where the schema is named and there is no project to read. */
  chains: ChainManifest[];
  /** The folder of the embedded database, if `start` has made one and the environment names no other. */
  folder?: string;
}

/** A schema that is named can do without the project: `needsProject` reads it only if the folder has one. */
export async function findSubject(flags: ProjectFlags, needsProject = true): Promise<Subject> {
  const isOptional = !flags.subquery && Boolean(flags.dbSchema ?? flags.subqueryName);
  let project: Project | undefined;
  try {
    if (!deploymentId(flags) && (needsProject || !isOptional)) {
      project = await loadProject(flags.subquery ?? [], { envFiles: flags.envFile, endpointsOptional: true });
    }
  } catch (error) {
    if (!isOptional || codeOf(error) !== "no-project") throw error;
  }
  return subjectOf(flags, project);
}

export function subjectOf(flags: ProjectFlags, project: Project | undefined): Subject {
  const root = project?.root ?? process.cwd();
  const folder = stateFolder(root, "database");
  const isEmbedded = !namesPostgres(process.env) && existsSync(folder);
  return { schema: schemaName(flags, root), chains: project?.chains ?? [], folder: isEmbedded ? folder : undefined };
}

export async function inDatabase<Result>(
  flags: ProjectFlags,
  { folder }: Pick<Subject, "folder">,
  work: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  const database = await openDatabase(folder, tlsFiles(flags));
  return withConnection(database.target, work).finally(database.close);
}

export async function status(flags: MaintenanceFlags): Promise<void> {
  const isNamed = Boolean(flags.dbSchema ?? flags.subqueryName ?? flags.subquery);
  const subject = await findSubject(flags, false).catch((error: unknown) => {
    if (isNamed || codeOf(error) !== "no-project" || !namesPostgres(process.env)) throw error;
    return subjectOf(flags, undefined);
  });
  const noted = subject.folder && !flags.all && (await readNote<ChainStatus[]>(subject.folder));
  const { chains, deployments = [] } = noted
    ? { chains: noted }
    : await inDatabase(flags, subject, async (connection) => {
        const deployments = await listDeployments(connection);
        const schema = await resolveName(connection, subject.schema);
        const hasOnlyOthers = deployments.length > 0 && deployments.every((each) => each.schema !== schema);
        if (flags.all || (hasOnlyOthers && !isNamed && !flags.json)) return { deployments };
        return { deployments, chains: await readDeploymentStatus(connection, schema) };
      });
  const listsAll = !chains || deployments.length > 1 || deployments.some(({ names }) => names.length > 0);
  const parts = [...(chains ? [progressLines(chains)] : []), ...(listsAll ? [deploymentLines(deployments)] : [])];
  const text = flags.json
    ? JSON.stringify(chains ?? deployments, null, 2)
    : parts.map((lines) => lines.join("\n")).join("\n\n");
  print(`${hideSecrets(text)}\n`);
}

export async function reindex(flags: MaintenanceFlags): Promise<void> {
  const { targetHeight, wipe = false } = flags;
  if (wipe === (targetHeight !== undefined) || (wipe && flags.chainId)) {
    const choices = "--targetHeight <the last block to keep> for one chain, or --wipe to start all of them again";
    throw new ChainloomError("bad-setting", `Give either ${choices}.`);
  }
  const subject = await findSubject(flags);
  const { schema, chains } = subject;
  async function takeBack(connection: Connection): Promise<string> {
    if (targetHeight === undefined) {
      await wipeSchema(connection, { schema }, immuneTablesOf(subject));
      return `Wiped "${schema}". Its chains are indexed again from their first blocks.`;
    }
    const layout = await requireLayout(connection, schema);
    const candidates = chains.length > 0 ? chains.map(({ chainId }) => chainId) : layout.chains;
    if (!flags.chainId && candidates.length > 1) {
      const advice = `Give --chain-id as one of ${candidates.join(", ")}, or name one chain's manifest with -f.`;
      throw new ChainloomError("bad-setting", `A height belongs to one chain. ${advice}`);
    }
    const chainId = flags.chainId ?? candidates[0];
    const reached = await rewindChain(connection, layout, chainId, targetHeight);
    return `Took chain ${chainId} in "${schema}" back to block ${reached}. Its node goes on from there.`;
  }
  const names = flags.forgetEffect ?? [];
  await destroy(flags, subject, (connection) => {
    if (names.length === 0) return takeBack(connection);
    // In one transaction, so that a running node cannot replay a block with an answer that is about to go.
    return changeSchema(connection, schema, async (sql) => {
      await upgradeFormat(sql, schema);
      const count = await forgetEffects(sql, await requireLayout(sql, schema), names);
      return `${await takeBack(joinTransaction(connection, sql))} Stored answers dropped: ${count}.`;
    });
  });
}

export async function forceClean(flags: MaintenanceFlags): Promise<void> {
  const subject = await findSubject(flags);
  const { schema } = subject;
  await destroy(flags, subject, async (connection) => {
    const removal = await removeSchema(connection, schema, flags.immune ? undefined : immuneTablesOf(subject));
    if (removal.outcome === "wiped") {
      return `Wiped "${schema}" but for the immune ${removal.immuneTables.join(", ")}. Add --immune to remove it all.`;
    }
    if (removal.outcome === "unnamed") return `Removed the name "${schema}". The schema "${removal.deployment}" stays.`;
    if (removal.outcome === "dropped") return `Removed the schema "${schema}".`;
    return `Removed Chainloom's tables. The schema "${schema}" stays, as it or something in it is not Chainloom's.`;
  });
}

/** Makes a change and prints what it says or, for `--dry-run`, prints what it would cost. */
async function destroy(
  flags: MaintenanceFlags,
  subject: Subject,
  change: (connection: Connection) => Promise<string>,
): Promise<void> {
  const lines = await inDatabase(flags, subject, async (connection) => {
    if (!flags.dryRun) return [await change(connection)];
    const { before, after } = await dryRun(connection, subject.schema, change);
    return [
      `Dry run: nothing was changed. In the schema "${subject.schema}" of ${connection.place}:`,
      ...Object.entries(before.heights).map(([id, height]) => {
        const fate = id in after.heights ? `stand at block ${after.heights[id]}` : "be removed";
        return `  chain ${id}, at block ${height}, would ${fate}`;
      }),
      ...Object.entries(before.rows).map(([table, rows]) => {
        const fate = table in after.rows ? `have ${after.rows[table]}` : "be dropped";
        return `  ${table}, with ${rows} rows, would ${fate}`;
      }),
    ];
  });
  print(`${lines.join("\n")}\n`);
}

function immuneTablesOf({ chains }: Subject): string[] {
  return chains.flatMap(({ immuneTables }) => immuneTables);
}
