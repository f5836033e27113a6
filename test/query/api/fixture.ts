// A small market with a history, in memory and in a database, and the two ways to ask its API.

import { PGlite } from "@electric-sql/pglite";
import { execute, getOperationAST, getVariableValues, Kind, parse, validate } from "graphql";
import { expect } from "vitest";
import { FORMAT_VERSION, metadataDdl } from "../../../src/database/bookkeeping.js";
import { connect } from "../../../src/database/connection.js";
import { currentTable, historyTable, versionColumns } from "../../../src/database/names.js";
import { createReader } from "../../../src/database/reader.js";
import { entityDdl, enumDdl } from "../../../src/database/setup/ddl.js";
import { ownTablesDdl } from "../../../src/database/setup/format.js";
import { parseSchema } from "../../../src/project/schema.js";
import { buildApi } from "../../../src/query/api.js";
import { cutPagesNote } from "../../../src/query/sql/response.js";
import { createDatabase } from "../../support/database.js";

export const MARKET = `
  enum Tier { GOLD SILVER BRONZE }
  type Extra @jsonField { note: String  rank: Int }
  type Trader @entity {
    id: ID!
    name: String
    tier: Tier! @index
    funds: BigInt!
    mentor: Trader
    pupils: [Trader!]! @derivedFrom(field: "mentor")
    trades: [Trade!]! @derivedFrom(field: "trader")
    badge: Badge @derivedFrom(field: "trader")
  }
  type Pool @entity {
    id: ID! @dbType(type: "Int")
    fee: Float!
    open: Boolean
    trades: [Trade!]! @derivedFrom(field: "pool")
  }
  type Trade @entity {
    id: ID!
    trader: Trader!
    pool: Pool
    block: Int! @index
    size: Int
    amount: BigInt
    price: Float
    madeAt: Date!
    hash: Bytes
    tiers: [Tier!]
    extra: Extra
  }
  type Badge @entity @fullText(fields: ["motto"], language: "english") {
    id: ID!
    trader: Trader!
    motto: String
  }`;

export const SETTINGS = {
  queryLimit: 100,
  unsafe: false,
  aggregates: true,
  subscriptions: true,
  maxCost: 2_000_000,
  maxResponseBytes: 32_000_000,
  version: "1.2.3",
};

export function layoutOf(schemaText, { history = "height", chains = ["1"], schema = "app" } = {}) {
  const model = parseSchema(schemaText, "schema.graphql");
  return { schema, format: FORMAT_VERSION, model, history, chains, multiChain: chains.length > 1, revision: 1 };
}

/** Its sessions have unusual settings, which must make no difference. */
export async function openDatabase(kind: "postgres" | "embedded") {
  const server = kind === "postgres" ? await createDatabase() : undefined;
  const target = server?.target ?? { kind: "embedded" as const, pglite: await PGlite.create() };
  const sql = await connect(target);
  const settings = ["timezone = 'Pacific/Chatham'", "datestyle = 'German'", "bytea_output = 'escape'"];
  const prefix = server ? `alter database ${server.target.config.database} set` : "set";
  await sql.exec(settings.map((setting) => `${prefix} ${setting}`).join(";"));
  const reader = createReader(target, { maxConnections: 1, timeoutMs: 60_000, maxQueue: 100 });

  async function createSchema(layout) {
    await sql.exec(`create schema "${layout.schema}"; ${ownTablesDdl(layout)}`);
    const { enums, entities } = layout.model;
    await sql.exec(
      [
        ...enums.map((type) => enumDdl(layout, type)),
        ...entities.flatMap((entity) => entityDdl(layout, entity)),
        ...layout.chains.map((chainId) => metadataDdl(layout, chainId)),
      ].join(";"),
    );
    for (const [ordinal, chainId] of layout.chains.entries()) {
      await sql.query(
        `insert into "${layout.schema}"._chains (chain_id, ordinal, config, height, time) values ($1, $2, '{}', 1000, 1000)`,
        [chainId, ordinal],
      );
    }
  }

  /** Versions are rows under their API names, with `from`, and with `to` once they have been replaced. */
  async function insert(layout, entityName, versions) {
    const entity = layout.model.entities.find(({ name }) => name === entityName);
    const { from, to } = versionColumns(layout);
    for (const past of [false, true]) {
      const records = versions
        .filter((version) => (version.to !== undefined) === past)
        .map((version) => ({
          ...Object.fromEntries(entity.fields.map(({ name, column }) => [column, version[name]])),
          ...{ _block: 0, _end_block: 0, [from]: version.from ?? 0, [to]: version.to },
        }));
      const table = (past ? historyTable : currentTable)(layout, entity);
      const columns = [
        ...entity.fields.map(({ column }) => `"${column}"`),
        ...versionColumns(layout)[past ? "past" : "current"],
      ];
      await sql.query(
        `insert into ${table} (${columns}) select ${columns} from json_populate_recordset(null::${table}, $1::text::json)`,
        [JSON.stringify(records)],
      );
    }
  }

  async function close() {
    await reader.close();
    await sql.close();
    await (server ? server.drop() : target.pglite.close());
  }
  const run = async (text, values) => (await reader.run(text, values))[0];
  return { sql, run, createSchema, insert, close };
}

export function clientOf(layout, run, settings = {}) {
  const api = buildApi(layout, { ...SETTINGS, ...settings });
  const documents = new Map();

  function prepare(text, given = {}) {
    if (!documents.has(text)) {
      const document = parse(text);
      expect(validate(api.schema, document), text).toEqual([]);
      const definitions = document.definitions.filter(({ kind }) => kind === Kind.FRAGMENT_DEFINITION);
      const fragments = Object.fromEntries(definitions.map((fragment) => [fragment.name.value, fragment]));
      documents.set(text, { document, fragments, operation: getOperationAST(document), plans: new Map() });
    }
    const { document, operation, fragments, plans } = documents.get(text);
    const { coerced: variables, errors } = getVariableValues(api.schema, operation.variableDefinitions ?? [], given);
    expect(errors).toBeUndefined();
    const shape = api.shapeOf(operation, variables, fragments);
    if (!plans.has(shape)) plans.set(shape, api.plan(operation, fragments, variables));
    return { document, variables, plan: plans.get(shape) };
  }

  /** Undefined where it leaves the request to the ordinary way. */
  async function fast(text, given) {
    const { plan, variables } = prepare(text, given);
    let values: unknown[] | undefined;
    try {
      values = plan?.bind(variables);
    } catch (error) {
      expect(error.extensions?.code).toBeDefined();
    }
    const json = values && plan.respond(await run(plan.text, values), variables);
    return json && JSON.parse(json);
  }

  async function ordinary(text, given) {
    let statements = 0;
    const counted = (statement, values) => {
      statements++;
      return run(statement, values);
    };
    const contextValue = { run: counted, cutPages: [] };
    const { document } = prepare(text, given);
    const result = await execute({ schema: api.schema, document, variableValues: given, contextValue });
    expect(statements).toBeLessThanOrEqual(1);
    const { cutPages } = contextValue;
    const extensions = cutPages.length > 0 ? cutPagesNote(cutPages, { ...SETTINGS, ...settings }) : undefined;
    return JSON.parse(JSON.stringify({ ...result, extensions }));
  }

  /** Asks both ways. The fast one must give the same, or leave a request that fails to the other. */
  async function ask(text, given?) {
    const answer = await ordinary(text, given);
    expect(JSON.stringify(await fast(text, given)), text).toBe(answer.errors ? undefined : JSON.stringify(answer));
    return answer;
  }

  async function data(text, given?) {
    const answer = await ask(text, given);
    expect(answer.errors, `${text} ${JSON.stringify(given)}`).toBeUndefined();
    return answer.data;
  }
  const error = async (text, given?) => (await ask(text, given)).errors?.[0].message;
  return { api, prepare, ordinary, ask, data, error };
}
