// Compares a project with what its schema remembers, and decides what may be done. It changes nothing.

import { statSync } from "node:fs";
import { basename } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import type { ChainManifest, ReindexAction, ReindexReason } from "../../project/manifest.js";
import { currentTable } from "../names.js";
import type { Sql } from "../types.js";
import { type ChainConfig, chainConfig } from "./chain-config.js";
import { hasBegun } from "./chains.js";
import { compareConfig } from "./config-fit.js";
import { unsafeModelChanges } from "./model-differences.js";
import type { SchemaRequest } from "./request.js";
import { hashOf, NO_FILES, type StoredProject } from "./stored.js";
import { wayForward } from "./way-forward.js";
import { immuneEntities } from "./wipe.js";

export interface ChangePlan {
  wipe: boolean;
  modelChanged: boolean;
  filesChanged: boolean;
  /** The registered chains whose sources have changed. */
  changedChains: string[];
  /** The hashes of what gives way. */
  replaced: string[];
  /** For the log, once it is done. */
  warnings: string[];
}

interface Objection {
  reason: ReindexReason;
  heading: string;
  changes: string[];
  manifests: ChainManifest[];
  /** The last block that the change leaves as it is, for a change of one chain's sources. */
  fitsUpTo?: number;
}

/** The most careful of the actions that these manifests set. */
export function actionFor(reason: ReindexReason, manifests: ChainManifest[]): ReindexAction {
  const actions = manifests.map((manifest) => manifest.reindex[reason] ?? "exception");
  return actions.includes("exception") ? "exception" : actions.includes("ignore") ? "ignore" : "wipe";
}

/** `formatChanges` are the reasons why an upgrade of the format needs a reindex. */
export async function planChanges(
  sql: Sql,
  stored: StoredProject,
  request: SchemaRequest,
  formatChanges: string[],
): Promise<ChangePlan> {
  const manifests = request.chains.map(({ manifest }) => manifest);
  const plan: ChangePlan = {
    wipe: request.development === true && !request.reloaded,
    modelChanged: hashOf(request.model) !== hashOf(stored.declaredModel),
    filesChanged: hashOf(request.files?.texts ?? NO_FILES) !== stored.filesHash,
    changedChains: [],
    replaced: [],
    warnings: [],
  };
  const objections: Objection[] = [
    { reason: "migration", heading: "This version of Chainloom stores rows anew", changes: formatChanges, manifests },
  ];
  // Going back on purpose writes the file again. A node that was merely left behind has the file as it was.
  const isOutdated = (hash: string, savedAt: number): boolean => !plan.wipe && savedAt <= (stored.replaced[hash] ?? -1);
  function checkAge(hash: string, file: string): void {
    if (hash in stored.replaced && isOutdated(hash, statSync(file).mtimeMs)) throw outdated(request, file);
  }

  if (plan.modelChanged) {
    const [{ schemaFile }] = manifests;
    checkAge(hashOf(request.model), schemaFile);
    plan.replaced.push(hashOf(stored.declaredModel));
    const changes = unsafeModelChanges(stored.declaredModel, request.model);
    const joining = manifests.find(({ chainId }) => !stored.layout.chains.includes(chainId));
    if (joining && !plan.wipe && basename(schemaFile) !== stored.schemaFile) throw otherSchema(joining, stored);
    if (changes.length > 0 && !joining && !request.reloaded && (await isEmpty(sql, stored))) plan.wipe = true;
    objections.push({ reason: "schema_modified", heading: `${schemaFile} has changed`, changes, manifests });
  }
  if (plan.filesChanged && request.files && isOutdated(hashOf(request.files.texts), request.files.savedAt)) {
    // They have no bearing on indexing, so this is no reason to stop a chain.
    plan.filesChanged = false;
    plan.warnings.push("This project's sql/views/ and graphql/ are older than the schema's, which stay in place.");
  }
  if (plan.filesChanged) plan.replaced.push(stored.filesHash);
  for (const { manifest } of request.chains) {
    const chain = stored.chains.find(({ chainId }) => chainId === manifest.chainId);
    const config = await chainConfig(manifest);
    if (!chain || configHash(chain.chainId, config) === configHash(chain.chainId, chain.config)) continue;
    checkAge(configHash(chain.chainId, config), manifest.file);
    plan.changedChains.push(chain.chainId);
    plan.replaced.push(configHash(chain.chainId, chain.config));
    const { changes, fitsUpTo } = await compareConfig(sql, stored.layout, chain, config);
    objections.push({
      reason: "config_modified",
      heading: `${manifest.file} has changed for blocks that are indexed (up to ${chain.height})`,
      changes,
      fitsUpTo,
      manifests: [manifest],
    });
  }
  if (!plan.wipe) await settle(sql, plan, stored, request, objections);
  return plan;
}

async function settle(
  sql: Sql,
  plan: ChangePlan,
  stored: StoredProject,
  request: SchemaRequest,
  objections: Objection[],
): Promise<void> {
  const cases = objections
    .filter(({ changes }) => changes.length > 0)
    .map(({ reason, heading, changes, manifests, fitsUpTo }) => ({
      reason,
      fitsUpTo,
      chainId: manifests[0].chainId,
      action: actionFor(reason, manifests),
      text: `${heading} (${reason}):${changes.map((change) => `\n  - ${change}`).join("")}`,
    }));
  // A wipe follows from starting a project, never from files that a running node happened to read.
  plan.wipe = !request.reloaded && cases.some(({ action }) => action === "wipe");
  const refused = plan.wipe ? [] : cases.filter(({ action }) => action !== "ignore");
  if (refused.length > 0) {
    const settings = [...new Set(refused.map(({ reason }) => `reindex.${reason}`))].join(" and ");
    throw new ChainloomError(
      "reindex-required",
      `${refused.map(({ text }) => text).join("\n")}\nThe rows in "${request.schema}" do not fit that, and nothing ` +
        `was changed. ${await wayForward(sql, stored, request, refused)}\n` +
        `Or undo the change. To decide beforehand, set ${settings} in the manifest to wipe or ignore.`,
    );
  }
  const outcome = plan.wipe ? `Wiped "${request.schema}"` : "Went on without reindexing";
  plan.warnings.push(...cases.map(({ text }) => `${text}\n${outcome}, as the manifest's reindex setting says.`));
}

function configHash(chainId: string, { sources, templates, bypassBlocks }: ChainConfig): string {
  return hashOf([chainId, sources, templates, bypassBlocks]);
}

/** True while there is nothing to lose. */
export async function isEmpty(sql: Sql, { layout, chains }: StoredProject): Promise<boolean> {
  if (chains.some(hasBegun)) return false;
  const immuneNames = chains.flatMap(({ immuneTables }) => immuneTables);
  const immune = immuneEntities(layout.model, immuneNames);
  for (const entity of layout.model.entities.filter((candidate) => !immune.includes(candidate))) {
    if ((await sql.query(`select from ${currentTable(layout, entity)} limit 1`)).length > 0) return false;
  }
  return true;
}

function outdated({ schema }: SchemaRequest, file: string): ChainloomError {
  return new ChainloomError(
    "outdated-project",
    `${file} is older than the project that the schema "${schema}" now has, so this node does not index, and ` +
      "nothing was changed. Give it the newer project. If you mean to go back, save the file again.",
  );
}

function otherSchema(manifest: ChainManifest, { layout, schemaFile }: StoredProject): ChainloomError {
  return new ChainloomError(
    "different-schemas",
    `${manifest.file}: schema.file is ${manifest.schemaFile}, which differs from ${schemaFile}, by which the other ` +
      `chains write "${layout.schema}". Nothing was changed. Point all chains at one schema file.`,
  );
}
