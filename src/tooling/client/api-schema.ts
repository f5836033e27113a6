// The schema that the query service would serve for a project, found without its database.

import type { GraphQLSchema } from "graphql";
import { codeOf, messageOf } from "../../common/errors.js";
import { log } from "../../common/log.js";
import { VERSION } from "../../common/version.js";
import { FORMAT_VERSION } from "../../database/bookkeeping.js";
import { connect } from "../../database/connection.js";
import { createReader } from "../../database/reader.js";
import { prepareSchema, type SchemaRequest } from "../../database/setup/prepare.js";
import { embeddedTarget } from "../../database/target.js";
import { buildApi } from "../../query/api.js";
import { Catalog } from "../../query/catalog.js";
import { DEFAULT_SETTINGS } from "../../query/settings.js";

function generatedSchema({ schema, model, history, multiChain, chains }: SchemaRequest): GraphQLSchema {
  const standardScalars = chains.some(({ manifest }) => manifest.scalars === "standard");
  const layout = { schema, model, history, multiChain, format: FORMAT_VERSION, revision: 1, chains: [] };
  return buildApi({ ...layout, standardScalars }, { ...DEFAULT_SETTINGS, version: VERSION }).schema;
}

/** Only PostgreSQL can tell the types of a view's columns, so the tables and views are made in memory. */
async function schemaWithViews(request: SchemaRequest): Promise<GraphQLSchema> {
  const target = await embeddedTarget();
  const reader = createReader(target, DEFAULT_SETTINGS);
  try {
    await prepareSchema(await connect(target), request);
    const catalog = new Catalog(request.schema, reader, DEFAULT_SETTINGS, log.child({}, { level: "warn" }));
    await catalog.refresh();
    return catalog.require().schema;
  } finally {
    await reader.close();
    await target.pglite.close();
  }
}

export async function apiSchemaOf(request: SchemaRequest, warn: (message: string) => void): Promise<GraphQLSchema> {
  if (Object.keys(request.files?.texts.views ?? {}).length === 0) return generatedSchema(request);
  return schemaWithViews(request).catch((error) => {
    // The SQL may be right for the real database, which can have extensions and other schemas.
    if (codeOf(error) !== "bad-user-sql") throw error;
    warn(`The client lacks the views of sql/views/, which do not run on an empty database. ${messageOf(error)}`);
    return generatedSchema(request);
  });
}
