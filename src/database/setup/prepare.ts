import { basename } from "node:path";
import { firstHeight } from "../../project/manifest.js";
import type { Model } from "../../project/model.js";
import { FORMAT_VERSION, writeMetadata } from "../bookkeeping.js";
import { deploymentName } from "../deployments.js";
import { inSchema } from "../names.js";
import type { Connection, Layout, Sql } from "../types.js";
import { adoptByteOrder } from "./byte-order.js";
import { chainConfig } from "./chain-config.js";
import { hasBegun, readStoredChains, registerChain, restartChain, startupMetadata } from "./chains.js";
import { checkChains, checkPurpose, checkSchemaName } from "./fit.js";
import { ownTablesDdl, upgradeFormat } from "./format.js";
import { requireLayout } from "./maintenance.js";
import { saveGrants } from "./manual-grants.js";
import { migrateTables } from "./migrate.js";
import { claimSchema } from "./ownership.js";
import { type ChangePlan, planChanges } from "./plan.js";
import type { SchemaRequest } from "./request.js";
import { hashOf, NO_FILES, readStoredProject, type StoredProject, writeStoredProject } from "./stored.js";
import { findStoredFaults } from "./stored-faults.js";
import { changeSchema } from "./transaction.js";
import { detachViews, installUserFiles } from "./user-files.js";
import { dropEverything, dropWipedTables, immuneEntities, scheduleReindexHook, wipeRows } from "./wipe.js";

export type { SchemaRequest };

const EMPTY_MODEL: Model = { entities: [], enums: [], jsonTypes: [] };

/** Creates the schema, or brings it into line with the project, in one transaction. */
export async function prepareSchema(connection: Connection, request: SchemaRequest): Promise<Layout> {
  checkSchemaName(request.schema);
  const { layout, plan } = await changeSchema(connection, request.schema, async (sql) => {
    const formatChanges = await upgradeFormat(sql, request.schema);
    const stored = await readUsableProject(sql, request);
    if (!stored) {
      await createSchema(sql, request);
      return { layout: await requireLayout(sql, request.schema) };
    }
    const plan = await planChanges(sql, stored, request, formatChanges);
    await applyPlan(sql, stored, request, plan);
    if (!stored.layout.byteOrder) plan.warnings.push(...(await adoptByteOrder(sql, request)));
    return { layout: await requireLayout(sql, request.schema), plan };
  });
  const faults = await findStoredFaults(connection, layout);
  for (const warning of [...(plan?.warnings ?? []), ...faults]) request.logger?.warn(warning);
  if (plan && !plan.wipe && plan.replaced.length > 0) {
    request.logger?.info(`Applied the project's changes to "${layout.schema}" in place`);
  }
  return layout;
}

async function readUsableProject(sql: Sql, request: SchemaRequest): Promise<StoredProject | undefined> {
  const stored = await readStoredProject(sql, request.schema);
  if (!stored) return undefined;
  checkPurpose(stored, request);
  if (!request.development || request.reloaded) {
    checkChains(stored, request);
    return stored;
  }
  const { layout } = stored;
  const chainIds = request.chains.map(({ manifest }) => manifest.chainId);
  const sameKind = layout.history === request.history && layout.multiChain === request.multiChain;
  if (sameKind && layout.chains.every((chainId) => chainIds.includes(chainId))) return stored;
  await dropEverything(sql, layout);
  // The revision goes on rising, since that is how a query service sees a change.
  await createSchema(sql, request, layout.revision + 1);
  return readStoredProject(sql, request.schema);
}

async function createSchema(sql: Sql, request: SchemaRequest, revision = 1): Promise<Layout> {
  const { schema, history, multiChain, development = false } = request;
  const empty: Layout = {
    schema,
    format: FORMAT_VERSION,
    model: EMPTY_MODEL,
    history,
    multiChain,
    revision,
    chains: [],
    byteOrder: true,
  };
  await claimSchema(sql, schema);
  await sql.exec(ownTablesDdl(empty));
  const layout = { ...empty, model: await migrateTables(sql, empty, request.model) };
  const files = request.files?.texts ?? NO_FILES;
  await sql.query(
    `insert into ${inSchema(layout, "_schema")}
       (format, revision, model, declared_model, history, multi_chain, schema_file, files_hash, development)
     values ($1, $2, $3::text::json, $3::text::json, $4, $5, $6, $7, $8)`,
    [
      FORMAT_VERSION,
      revision,
      JSON.stringify(layout.model),
      history,
      multiChain,
      schemaFileOf(request),
      hashOf(files),
      development,
    ],
  );
  await scheduleReindexHook(sql, layout);
  await updateChains(sql, layout, request, []);
  const recordGrants = await saveGrants(sql, layout);
  await installUserFiles(sql, layout, files);
  await recordGrants();
  return layout;
}

async function applyPlan(sql: Sql, stored: StoredProject, request: SchemaRequest, plan: ChangePlan): Promise<void> {
  // A new revision stops each node that runs with the old project before its next commit.
  const multiChain = stored.layout.multiChain || request.multiChain;
  const changed = plan.wipe || plan.replaced.length > 0 || multiChain !== stored.layout.multiChain;
  const layout = { ...stored.layout, multiChain, revision: stored.layout.revision + (changed ? 1 : 0) };
  const redoViews = plan.wipe || plan.modelChanged || plan.filesChanged;
  const files = request.files?.texts ?? NO_FILES;
  const attachViews = redoViews ? await detachViews(sql, layout) : undefined;
  if (plan.wipe) {
    const others = stored.chains.filter(({ chainId }) => request.chains.every((it) => it.manifest.chainId !== chainId));
    const names = [...others, ...request.chains.map(({ manifest }) => manifest)].flatMap((it) => it.immuneTables);
    const immune = immuneEntities(layout.model, names);
    await wipeRows(sql, layout, immune);
    layout.model = await dropWipedTables(sql, layout, immune, request.model);
  }
  if (plan.wipe || plan.modelChanged) layout.model = await migrateTables(sql, layout, request.model);
  await updateChains(sql, layout, request, plan.changedChains);
  if (changed) {
    await writeStoredProject(sql, {
      ...stored,
      layout,
      declaredModel: request.model,
      schemaFile: schemaFileOf(request),
      filesHash: redoViews ? hashOf(files) : stored.filesHash,
      replaced: { ...stored.replaced, ...Object.fromEntries(plan.replaced.map((hash) => [hash, Date.now()])) },
    });
  }
  await attachViews?.(layout, files);
}

/** Registers the request's new chains, which it adds to `layout`, and stores the settings of all of them. */
async function updateChains(sql: Sql, layout: Layout, request: SchemaRequest, changed: string[]): Promise<void> {
  const stored = await readStoredChains(sql, layout);
  for (const { manifest, genesisHash, metadata } of request.chains) {
    const { chainId } = manifest;
    const known = stored.find((chain) => chain.chainId === chainId);
    const config = await chainConfig(
      manifest,
      genesisHash || (request.development ? undefined : known?.config.genesisHash),
    );
    config.metadata = metadata ?? known?.config.metadata;
    if (!known) {
      await registerChain(sql, layout, chainId, config);
      layout.chains = [...layout.chains, chainId];
    } else if (changed.includes(chainId) && !hasBegun(known)) await restartChain(sql, layout, chainId, config);
    await sql.query(
      `update ${inSchema(layout, "_chains")} set config = $2::text::json, immune_tables = $3,
         progress = case when $4 then 'behind' else progress end where chain_id = $1`,
      [chainId, JSON.stringify(config), manifest.immuneTables ?? [], changed.includes(chainId)],
    );
    await writeMetadata(sql, layout, chainId, {
      ...startupMetadata(layout, chainId, config),
      // Once a chain has begun, its node keeps this key.
      deployments:
        known && hasBegun(known) ? undefined : JSON.stringify({ [firstHeight(manifest)]: deploymentName(manifest) }),
    });
  }
}

function schemaFileOf({ chains }: SchemaRequest): string {
  return basename(chains[0]?.manifest.schemaFile ?? "");
}
