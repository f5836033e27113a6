// What `reindex --wipe`, `force-clean` and the reindex settings do to a schema.

import { ChainloomError } from "../../common/errors.js";
import { readLayout } from "../layout.js";
import { readLedChains } from "../lease.js";
import { inSchema, quote } from "../names.js";
import { readPromotions } from "../promotions.js";
import type { Connection, Layout, Sql } from "../types.js";
import { readStoredChains } from "./chains.js";
import { upgradeFormat } from "./format.js";
import { describeSchema, dropUnlessNeeded, notOurs, refuseStableName } from "./ownership.js";
import { dropViews } from "./promoted-views.js";
import { changeSchema } from "./transaction.js";
import { dropEverything, immuneEntities, wipeRows } from "./wipe.js";

export async function requireLayout(sql: Sql, schema: string): Promise<Layout> {
  const layout = await readLayout(sql, schema);
  if (layout) return layout;
  await refuseStableName(sql, schema);
  const found = await describeSchema(sql, schema);
  if (found && !found.ours && (found.tables.length > 0 || schema === "public")) throw notOurs(schema, found);
  throw new ChainloomError("no-schema", `No node has written to a schema "${schema}". Check --db-schema.`);
}

async function immuneNames(sql: Sql, layout: Layout, more: string[]): Promise<string[]> {
  return [...more, ...(await readStoredChains(sql, layout)).flatMap((chain) => chain.immuneTables)];
}

async function wipe(sql: Sql, layout: Layout, immune: string[]): Promise<void> {
  await wipeRows(sql, { ...layout, revision: layout.revision + 1 }, immuneEntities(layout.model, immune));
  await sql.exec(`update ${inSchema(layout, "_schema")} set revision = revision + 1`);
}

/**
 * Empties the schema; running nodes notice and start again. With a `revision`, it does nothing if the schema has moved
 * on since, as when another node has already wiped it for the same cause.
 */
export function wipeSchema(
  connection: Connection,
  { schema, revision }: { schema: string; revision?: number },
  immuneTables: string[] = [],
): Promise<void> {
  return changeSchema(connection, schema, async (sql) => {
    // Otherwise the next start would ask for this very wipe again.
    await upgradeFormat(sql, schema);
    const layout = await requireLayout(sql, schema);
    if (revision !== undefined && revision !== layout.revision) return;
    await wipe(sql, layout, await immuneNames(sql, layout, immuneTables));
  });
}

/** Lets chains go on after a reorg that cannot be undone, keeping the rows of its orphaned blocks. */
export function forgetOrphans(connection: Connection, layout: Layout, chainIds: string[]): Promise<void> {
  return changeSchema(connection, layout.schema, async (sql) => {
    await sql.query(
      `update ${inSchema(layout, "_chains")} set anchor = null, final_anchor = null where chain_id = any($1)`,
      [chainIds],
    );
  });
}

export type Removal =
  | { outcome: "dropped" | "emptied" }
  /** It was a stable name, and the deployment that it stood for stays. */
  | { outcome: "unnamed"; deployment: string }
  /** The schema stays, wiped, to hold these tables. */
  | { outcome: "wiped"; immuneTables: string[] };

/** Removes what Chainloom created. Without `immuneTables`, the immune ones go too. */
export function removeSchema(connection: Connection, schema: string, immuneTables?: string[]): Promise<Removal> {
  return changeSchema(connection, schema, async (sql) => {
    const promotions = await readPromotions(sql);
    const named = promotions.find(({ name }) => name === schema);
    if (named) {
      await dropViews(sql, schema, named.views);
      if ((await describeSchema(sql, schema))?.ours) await dropUnlessNeeded(sql, `drop schema ${quote(schema)}`);
      return { outcome: "unnamed", deployment: named.schema };
    }
    const serving = promotions.find((promotion) => promotion.schema === schema);
    if (serving) {
      throw new ChainloomError(
        "schema-in-use",
        `"${schema}" is promoted as "${serving.name}", so clients are reading it. Nothing was changed. Promote another ` +
          `schema first, or remove the name by giving force-clean --db-schema=${serving.name}.`,
      );
    }
    await upgradeFormat(sql, schema);
    const layout = await requireLayout(sql, schema);
    await refuseWhileIndexing(sql, layout);
    const names = immuneTables ? await immuneNames(sql, layout, immuneTables) : [];
    const immune = immuneEntities(layout.model, names).map(({ table }) => table);
    if (immune.length === 0) return { outcome: (await dropEverything(sql, layout)) ? "dropped" : "emptied" };
    await wipe(sql, layout, immune);
    return { outcome: "wiped", immuneTables: immune };
  });
}

async function refuseWhileIndexing(sql: Sql, layout: Layout): Promise<void> {
  const running = await readLedChains(sql, layout);
  if (running.length === 0) return;
  throw new ChainloomError(
    "schema-in-use",
    `A node is indexing chain ${running.join(" and chain ")} into "${layout.schema}". ` +
      'Nothing was changed. Stop it first, or use "chainloom reindex --wipe", which works while nodes run.',
  );
}
