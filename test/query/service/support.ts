// A small shop in a real database, and the query service over it.

import { pino } from "pino";
import { expect } from "vitest";
import { connect } from "../../../src/database/connection.js";
import { readLayout } from "../../../src/database/layout.js";
import { prepareSchema } from "../../../src/database/setup/prepare.js";
import { embeddedTarget } from "../../../src/database/target.js";
import { beginFeedEntry, endFeedEntry } from "../../../src/database/write-feed.js";
import { parseSchema } from "../../../src/project/schema.js";
import { startQueryService } from "../../../src/query/service.js";
import { createDatabase, hasPostgres } from "../../support/database.js";

export const SHOP = `
  enum Size { SMALL large }
  type Extra @jsonField { note: String  rank: Int }
  type Account @entity {
    id: ID!
    balance: BigInt!
    referrer: Account
    orders: [Order!]! @derivedFrom(field: "account")
  }
  type Order @entity {
    id: ID!
    account: Account!
    block: Int! @index
    amount: BigInt!
    price: Float
    paid: Boolean!
    size: Size!
    madeAt: Date!
    extra: Extra
  }`;

export const KINDS = hasPostgres ? (["postgres", "embedded"] as const) : (["embedded"] as const);

export async function openDatabase(kind = KINDS[0], port?: number) {
  const server = kind === "postgres" ? await createDatabase(port) : undefined;
  const target = server?.target ?? (await embeddedTarget());
  const sql = await connect(target);

  function prepare({
    schemaText = SHOP,
    chains = ["1"],
    views = {},
    namedQueries = {},
    schema = "app",
    scalars = undefined,
    history = "off",
  } = {}) {
    const manifest = { dataSources: [], templates: [], bypassBlocks: [], immuneTables: [], name: "shop", scalars };
    return prepareSchema(sql, {
      schema,
      model: parseSchema(schemaText, "schema.graphql"),
      history,
      multiChain: true,
      chains: chains.map((chainId) => ({ manifest: { ...manifest, chainId } })),
      files: { texts: { views, namedQueries }, savedAt: Date.now() },
    });
  }

  /** Accounts a1 to a5, each referred by the one before, and orders o001 to o300 dealt out among them. */
  async function fill() {
    await sql.exec(`
      insert into app.accounts (id, balance, referrer_id, _block)
      select 'a' || n, n * 1e20::numeric(30), 'a' || nullif(n - 1, 0), 1 from generate_series(1, 5) n;
      insert into app.orders (id, account_id, block, amount, price, paid, size, made_at, extra, _block)
      select 'o' || to_char(n, 'FM000'), 'a' || (n % 5 + 1), n, n * 10, n / 4.0, n % 2 = 0,
        (enum_range((null::app.orders).size))[n % 2 + 1], timestamp '2024-01-01' + n * interval '1 hour',
        jsonb_build_object('rank', n % 3), n
      from generate_series(1, 300) n`);
  }

  /** Runs `statements` as a commit that changes these ids of each entity. Without ids, it is a backfill's. */
  function commit(changed: Record<string, string[] | undefined>, statements = "") {
    return sql.transaction(async (inside) => {
      const layout = await readLayout(inside, "app");
      const [{ newest }] = await inside.query("update app._log set newest = newest + 1 returning newest");
      const entry = { number: Number(newest), changed: Object.entries(changed) };
      await beginFeedEntry(inside, layout, entry);
      await inside.exec(statements);
      await endFeedEntry(inside, layout, entry);
    });
  }

  async function close() {
    await sql.close();
    await (server ? server.drop() : target.pglite.close());
  }
  return { target, env: server?.env, sql, prepare, fill, commit, close };
}

export async function openShop(kind = KINDS[0], project = {}) {
  const database = await openDatabase(kind);
  await database.prepare(project);
  await database.fill();
  return database;
}

export function clientOf(url: string) {
  const post = (body, headers = {}, signal?: AbortSignal) =>
    fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      signal,
    });

  /** A form is never answered the fast way. */
  const postForm = ({ variables, ...params }) =>
    fetch(url, {
      method: "POST",
      body: new URLSearchParams({ ...params, variables: JSON.stringify(variables ?? {}) }),
    });

  const outcome = async (response: Response) => ({
    status: response.status,
    ...(await response.json()),
    headers: Object.fromEntries(
      ["content-type", "cache-control", "access-control-allow-origin", "query-complexity"].map((name) => [
        name,
        response.headers.get(name),
      ]),
    ),
  });

  /** Asks both ways, which must agree. */
  async function ask(query: string, variables?: object) {
    const [fast, ordinary] = await Promise.all([
      post({ query, variables }).then(outcome),
      postForm({ query, variables }).then(outcome),
    ]);
    expect(fast).toEqual(ordinary);
    return fast;
  }

  async function data(query: string, variables?: object) {
    const answer = await ask(query, variables);
    expect(answer.errors).toBeUndefined();
    return answer.data;
  }

  async function metric(name: string) {
    const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n");
    return Number(lines.find((line) => line.startsWith(`chainloom_query_${name} `))?.split(" ")[1]);
  }

  const get = async (path: string) => outcome(await fetch(url + path));
  return { post, ask, data, get, metric, outcome };
}

export async function serve(target, options = {}) {
  const logged: string[] = [];
  const logger = pino({}, { write: (line) => logged.push(line) });
  const service = await startQueryService({ target, schema: "app", port: 0, logger, ...options });
  return { ...service, ...clientOf(service.url), logged };
}

/** Reads server-sent events up to the first result, and hangs up. */
export async function firstEvent(response: Response) {
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    const [, data] = /event: next\ndata: (.*)\n\n/.exec(text) ?? [];
    if (data) return JSON.parse(data);
  }
}
