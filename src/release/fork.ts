// Copies a deployment as of a block or a time, into the tables that the project on disk needs.

import { readChains } from "../database/commit-log.js";
import { recordCutValues } from "../database/cut-values.js";
import { inSchema } from "../database/names.js";
import { registerChain } from "../database/setup/chains.js";
import { checkChains, checkSchemaName } from "../database/setup/fit.js";
import { convertCopy } from "../database/setup/format.js";
import { applyGrants, readGrants } from "../database/setup/grants.js";
import { requireLayout } from "../database/setup/maintenance.js";
import type { SchemaRequest } from "../database/setup/prepare.js";
import { readStoredProject, type StoredProject } from "../database/setup/stored.js";
import type { Connection, Layout, Sql } from "../database/types.js";
import { copyDeployment } from "./copy.js";
import { copyBookkeeping, copyUserTables } from "./copy-tables.js";
import { applyCut, type CutOptions, chooseCut } from "./fork-cut.js";
import { type Cuts, planRows } from "./fork-rows.js";
import type { CopyOptions, CopyPlan, CopyResult } from "./types.js";

export interface ForkOptions extends CopyOptions, CutOptions {
  /** The project that is to run on the copy. Without one, the copy is of the project that the source remembers. */
  project?: Pick<SchemaRequest, "model" | "multiChain" | "chains" | "files">;
  /** `Entity.field` to the value, as text, that stored rows get where they have none. */
  defaults?: Map<string, string>;
}

export async function fork(connection: Connection, options: ForkOptions): Promise<CopyResult> {
  checkSchemaName(options.into, "--into");
  const notes: string[] = [];
  const heights = await copyDeployment(connection, options, (sql) => planFork(sql, options, notes));
  return { heights, notes };
}

async function planFork(sql: Sql, options: ForkOptions, notes: string[]): Promise<CopyPlan> {
  const source = await requireLayout(sql, options.from);
  const stored = (await readStoredProject(sql, options.from)) as StoredProject;
  const { history, multiChain } = source;
  const project = options.project ?? { model: source.model, multiChain, chains: [] };
  const request = { ...project, schema: options.into, history };
  checkChains(stored, request);
  const rows = planRows(source, request.model, options.defaults ?? new Map());
  const cut = await chooseCut(sql, stored, request.chains, options);
  notes.push(...cut.notes, ...rows.notes);
  const cuts: Cuts = [];

  async function writeChains(connection: Connection, empty: Layout): Promise<void> {
    const layout = { ...empty, chains: source.chains };
    for (const { chainId, config } of stored.chains) await registerChain(connection, layout, chainId, config);
    await copyBookkeeping(connection, source, layout);
    // The tables are still empty, so this only moves checkpoints. The rows are then copied as of those.
    notes.push(...(await applyCut(connection, layout, cut)));
    const before = await readChains(connection, source);
    for (const { chainId, ordinal, checkpoint } of (await readChains(connection, layout)).values()) {
      if (checkpoint.height !== before.get(chainId)?.checkpoint.height) cuts.push({ ordinal, to: checkpoint });
    }
    // A copy is at no chain's head until a node has taken it there. What handlers look up is learned anew.
    await connection.exec(
      `update ${inSchema(layout, "_chains")} set progress = 'behind' where progress = 'head';
       update ${inSchema(layout, "_log")} set looked_up = default`,
    );
    await copyUserTables(connection, source, layout);
  }

  return {
    request,
    multiChain,
    writeChains,
    rowsOf: (layout, entity) => rows.selections(layout, entity, cuts),
    adviceForNull: rows.adviceForNull,
    async finish(sql, layout) {
      // The copy may have lost some of them, with their rows or fields.
      if (source.cutValues) await recordCutValues(sql, layout);
      await convertCopy(sql, layout, source.format);
      await applyGrants(sql, layout.schema, await readGrants(sql, source.schema));
    },
  };
}
