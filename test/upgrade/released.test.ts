import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { ask, launch, sumOf, writeProject } from "../service/support.js";
import { createDatabase, ENGLISH, hasPostgres } from "../support/database.js";
import { serveChain } from "../support/rpc-server.js";
import { createChain, LONG, projectFiles, SCHEMAS, transfersOf } from "./project.js";

const fixture = (name: string) => brotliDecompressSync(readFileSync(new URL(`format-1/${name}`, import.meta.url)));

const STATE = `{
  transfers { totalCount nodes { id value } }
  labels { totalCount nodes { id } }
  accounts { aggregates { sum { received } } }
  totals { nodes { total } }
  label(id: "${LONG}") { uses transfers { totalCount } }
}`;

async function restore(kind: "embedded" | "postgres", schema: keyof typeof SCHEMAS) {
  const chains = [1, 137].map(createChain);
  const servers = await Promise.all(chains.map((chain) => serveChain(chain)));
  onTestFinished(async () => void (await Promise.all(servers.map((server) => server.close()))));
  const folder = writeProject(projectFiles({ 1: servers[0].url, 137: servers[1].url }));
  const database = kind === "postgres" ? await createDatabase(undefined, ENGLISH) : undefined;
  if (database) {
    onTestFinished(database.drop);
    const client = new pg.Client(database.target.config);
    await client.connect();
    // Lines that begin with a backslash are for psql.
    await client.query(String(fixture("postgres.sql.br")).replace(/^\\.*$/gm, "")).finally(() => client.end());
  } else execFileSync("tar", ["-x", "-C", folder], { input: fixture("embedded.tar.br") });

  const { file, chainIds } = SCHEMAS[schema];
  const run = (...args: string[]) => launch([...args, `--db-schema=${schema}`], folder, database?.env);
  const indexed = chains.filter(({ chainId }) => chainIds.includes(chainId));
  async function start() {
    const app = run("start", "--no-build", "--port=0", "-f", file);
    const url = await app.apiUrl();
    async function caughtUp() {
      const transfers = indexed.flatMap((chain) => transfersOf(chain));
      const [total, uses] = [String(sumOf(transfers)), transfers.length];
      const state = await app.until(async () => {
        const data = await ask(url, STATE);
        return data?.accounts.aggregates.sum.received === total && data;
      });
      expect([state.transfers.nodes.length, state.transfers.totalCount]).toEqual([uses, uses]);
      expect(state.labels.totalCount).toBe(state.labels.nodes.length);
      expect(state).toMatchObject({
        transfers: { nodes: expect.arrayContaining(transfers.map(({ id, value }) => ({ id, value: String(value) }))) },
        totals: { nodes: [{ total }] },
        label: { uses, transfers: { totalCount: uses } },
      });
    }
    return { ...app, url, caughtUp };
  }
  return { chains, servers, database, run, start };
}

test.each(["embedded", ...(hasPostgres ? ["postgres"] : [])])(
  "two chains of format 1 go on through reorgs: %s",
  async (kind) => {
    const { chains, start } = await restore(kind, "pair");
    chains[0].reorg(4, 2);
    const app = await start();
    await app.caughtUp();
    chains[1].reorg(6, 1);
    await app.caughtUp();
    // Only a database that was opened, and not made anew, has a cut id and badges that clash.
    const { labels } = await ask(app.url, "{ labels(orderBy: ID_ASC) { nodes { id name } } }");
    expect(labels.nodes).toEqual([
      { id: expect.stringMatching(/^0é1é.*…[0-9a-f]{64}$/), name: LONG },
      { id: `new${LONG}`, name: `new${LONG}` },
    ]);
    expect(app.output()).toMatch(/Badge.code is unique.*"same\W+: rows .*[aB].*[aB]/s);
    expect(app.output()).toContain("cut long values of Label.id, Label.name");
    expect(await app.stop("SIGINT")).toBe(0);
  },
);

test.skipIf(!hasPostgres)(
  "one chain of format 1 is served as it is, and keeps its history and, until a wipe, its order",
  async () => {
    const { chains, database, run, start } = await restore("postgres", "solo");
    const QUERY = `{ badges(orderBy: ID_ASC) { nodes { id } } accounts(blockHeight: "10") { aggregates { sum { received } } } }`;
    const released = {
      badges: { nodes: [{ id: "a" }, { id: "B" }] },
      accounts: { aggregates: { sum: { received: String(sumOf(transfersOf(chains[0], 10))) } } },
    };
    const service = run("query", "--port=0");
    const url = await service.apiUrl();
    expect(await service.until(() => ask(url, QUERY))).toEqual(released);
    expect(await database.rows("select format from solo._schema")).toEqual([{ format: 1 }]);

    expect((await run("fork", "--into=copy", "-f", "1.yaml").ended()).status).toBe(0);
    expect(
      await database.rows("select sum(row_count)::int as count from copy._row_counts where table_name = 'transfers'"),
    ).toEqual(await database.rows("select count(*)::int from copy.transfers"));
    await database.rows("grant select on all tables in schema solo to pg_monitor");
    const cutValues = (schema: string) => database.rows(`select * from ${schema}._cut_values order by 1`);

    chains[0].reorg(5, 1);
    const app = await start();
    await app.caughtUp();
    expect(await ask(url, QUERY)).toEqual(released);
    expect(
      await database.rows("select has_table_privilege('pg_monitor', 'solo._row_counts', 'select') as reads"),
    ).toEqual([{ reads: true }]);
    expect(await cutValues("copy")).toEqual(await cutValues("solo"));
    const named = `{ labels(blockHeight: "10", filter: { name: { equalTo: "${LONG}" } }) { nodes { name } } }`;
    expect((await service.until(() => ask(app.url, named))).labels.nodes).toEqual([
      { name: expect.stringContaining("…") },
    ]);

    expect((await run("reindex", "--wipe", "-f", "1.yaml").ended()).status).toBe(0);
    // The project's badges clash, which a new index does not allow.
    await app.until(() => app.output().includes("In block 1 of chain 1, handlers gave two Badge rows"));
    await database.rows("insert into solo.badges (id, code) values ('a', '1'), ('B', '2')");
    expect(await database.rows("select id from solo.badges order by id")).toEqual([{ id: "B" }, { id: "a" }]);
    expect(await cutValues("solo")).toEqual([]);
  },
);
