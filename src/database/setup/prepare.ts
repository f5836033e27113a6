import type { ChainManifest } from "../../project/manifest.js";
import type { Model } from "../../project/model.js";
import { bookkeepingDdl, FORMAT_VERSION, lockSchema } from "../bookkeeping.js";
import { readLayout } from "../layout.js";
import { inSchema, quote } from "../names.js";
import type { Connection, HistoryMode, Layout, Sql } from "../types.js";
import { chainConfig } from "./chain-config.js";
import { registerChain } from "./chains.js";
import { entityDdl, enumDdl } from "./ddl.js";

export interface SchemaRequest {
  schema: string;
  model: Model;
  /** For a new schema. One that exists keeps its own. */
  history: HistoryMode;
  multiChain: boolean;
  chains: { manifest: ChainManifest; genesisHash: string }[];
}

/** Makes the schema ready for these chains, in one transaction: all of it happens, or nothing. */
export function prepareSchema(connection: Connection, request: SchemaRequest): Promise<Layout> {
  return connection.transaction(async (sql) => {
    await lockSchema(sql, request.schema);
    const layout = (await readLayout(sql, request.schema)) ?? (await createSchema(sql, request));
    for (const { manifest, genesisHash } of request.chains) {
      if (layout.chains.includes(manifest.chainId)) continue;
      await registerChain(sql, layout, manifest.chainId, chainConfig(manifest, genesisHash));
      layout.chains.push(manifest.chainId);
    }
    return layout;
  });
}

async function createSchema(sql: Sql, { schema, model, history, multiChain }: SchemaRequest): Promise<Layout> {
  const layout: Layout = { schema, model, history, multiChain, revision: 1, chains: [] };
  const statements = [
    `create schema if not exists ${quote(schema)}`,
    bookkeepingDdl(layout),
    ...model.enums.map((type) => enumDdl(layout, type)),
    ...model.entities.flatMap((entity) => entityDdl(layout, entity)),
  ];
  await sql.exec(statements.join(";\n"));
  await sql.query(
    `insert into ${inSchema(layout, "_schema")} (format, model, history, multi_chain)
     values ($1, $2::text::json, $3, $4)`,
    [FORMAT_VERSION, JSON.stringify(model), history, multiChain],
  );
  return layout;
}
