// What a schema remembers of the project that it was last prepared for.

import { createHash } from "node:crypto";
import type { Model } from "../../project/model.js";
import { readLayout } from "../layout.js";
import { inSchema } from "../names.js";
import type { Layout, Sql } from "../types.js";
import { readStoredChains, type StoredChain } from "./chains.js";
import type { UserFiles } from "./user-files.js";

export interface StoredProject {
  layout: Layout;
  chains: StoredChain[];
  declaredModel: Model;
  schemaFile: string;
  filesHash: string;
  /** The hash of each model, chain config and set of files that was replaced, to when, in Unix ms. */
  replaced: Record<string, number>;
  development: boolean;
}

export const NO_FILES: UserFiles = { views: {}, namedQueries: {} };

export function hashOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}

export async function readStoredProject(sql: Sql, schema: string): Promise<StoredProject | undefined> {
  const layout = await readLayout(sql, schema);
  if (!layout) return undefined;
  const [row] = await sql.query<Omit<StoredProject, "layout" | "chains">>(
    `select declared_model as "declaredModel", schema_file as "schemaFile", files_hash as "filesHash", replaced,
       development from ${inSchema(layout, "_schema")}`,
  );
  return { ...row, layout, chains: await readStoredChains(sql, layout) };
}

export async function writeStoredProject(sql: Sql, stored: StoredProject): Promise<void> {
  const { layout, declaredModel, schemaFile, filesHash, replaced } = stored;
  await sql.query(
    `update ${inSchema(layout, "_schema")} set revision = $1, model = $2::text::json, declared_model = $3::text::json,
       schema_file = $4, files_hash = $5, replaced = $6::text::jsonb, multi_chain = $7`,
    [
      layout.revision,
      JSON.stringify(layout.model),
      JSON.stringify(declaredModel),
      schemaFile,
      filesHash,
      JSON.stringify(replaced),
      layout.multiChain,
    ],
  );
}
