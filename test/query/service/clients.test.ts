// The recipe of docs/subscriptions.md, taken from the page itself.

import { execFile } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createClient } from "graphql-ws";
import { expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";
import { ask, deploy, launch, manifest, startChain } from "../../service/support.js";
import { erc20Transfers } from "../../support/chain.js";
import { repositoryRoot, until } from "../../support/cli.js";
import { hasPostgres } from "../../support/database.js";
import { freePort } from "../../support/postgres-server.js";

const page = readFileSync(join(repositoryRoot, "docs/subscriptions.md"), "utf8");
const blocks = page.matchAll(/```\w+\n(?:#|\/\/) (\S+)\n(.*?)```/gs);
const FILES = Object.fromEntries([...blocks].map(([, name, text]) => [name, text]));

test.skipIf(!hasPostgres)(
  "Apollo Client and urql page, subscribe with a filter, and resume across restarts",
  async () => {
    const { chain, endpoint } = await startChain({
      finality: 8,
      contents: erc20Transfers({ perBlock: 5, accounts: 60 }),
    });
    const app = await deploy({ "project.yaml": manifest({ endpoint }), ...FILES });
    const generated = await launch(["codegen", "--client"], app.folder).ended();
    expect(generated.status, generated.output).toBe(0);
    symlinkSync(join(repositoryRoot, "node_modules"), join(app.folder, "node_modules"));
    const options = "--ignoreConfig --noEmit --strict --skipLibCheck --module preserve apollo.ts urql.ts".split(" ");
    const checked = promisify(execFile)(join(repositoryRoot, "node_modules/.bin/tsc"), options, { cwd: app.folder });
    expect((await checked.catch((error) => error)).stdout).toBe("");

    const totals = () => {
      const sums = new Map<string, bigint>();
      for (const { to, value } of chain.transfers())
        sums.set(to.toLowerCase(), (sums.get(to.toLowerCase()) ?? 0n) + value);
      return sums;
    };
    const limit = [...totals().values()].sort((a, b) => Number(a - b))[40];
    const filter = { received: { lessThan: String(limit) } };
    const expected = () =>
      Object.fromEntries([...totals()].filter(([, sum]) => sum < limit).map(([id, sum]) => [id, String(sum)]));

    const port = await freePort();
    const startQuery = () => app.command(["query", `--port=${port}`]);
    let [node, query] = [app.node(), startQuery()];
    const indexed = () => node.until(async () => (await app.height().catch(() => 0)) === chain.head);
    await indexed();
    const url = await query.apiUrl();

    vi.stubGlobal("WebSocket", WebSocket);
    const stopping = new AbortController();
    onTestFinished(() => stopping.abort());
    const { follow } = await import(join(app.folder, "follow.ts"));
    const lists = [];
    for (const name of ["apollo", "urql"]) {
      const list = {
        rows: {},
        events: [],
        loads: 0,
        reset(rows) {
          list.loads++;
          list.rows = Object.fromEntries(rows.map(({ id, received }) => [id.toLowerCase(), received]));
        },
        apply({ id, cursor, mutation_type, _entity }) {
          list.events.push({ cursor, mutation_type });
          if (mutation_type === "DELETE") delete list.rows[id.toLowerCase()];
          else list.rows[id.toLowerCase()] = _entity.received;
        },
      };
      lists.push(list);
      void follow((await import(join(app.folder, `${name}.ts`))).connect(url), filter, list, stopping.signal);
    }
    const caughtUp = () => until(() => lists.map(({ rows }) => expect(rows).toEqual(expected())));
    await caughtUp();
    expect(Object.keys(expected()).length).toBeGreaterThan(20);
    // It never reconnects, so what it hears is what the others must hear.
    const witness = createClient({
      url: (await app.command(["query", "--port=0"]).apiUrl()).replace("http", "ws"),
      webSocketImpl: WebSocket,
    });
    onTestFinished(() => witness.terminate());
    const heard = [];
    witness.subscribe(
      {
        query:
          "subscription ($filter: AccountFilter, $after: Cursor) { accounts(filter: $filter, after: $after) { cursor mutation_type } }",
        variables: { filter, after: (await ask(url, "{ _cursor }"))._cursor },
      },
      { next: ({ data, errors }) => heard.push(errors ?? data.accounts), error() {}, complete() {} },
    );

    chain.mine(3);
    await caughtUp();
    await Promise.all([node.stop(), query.stop()]);
    chain.reorg(2, 30);
    node = app.node();
    await indexed();
    query = startQuery();
    await caughtUp();
    chain.mine(2);
    await query.stop("SIGTERM");
    startQuery();
    await indexed();
    await caughtUp();

    await until(() => lists.map(({ events }) => expect(events).toEqual(heard)));
    expect(lists.map(({ loads }) => loads)).toEqual([1, 1]);
    expect(new Set(heard.map(({ cursor }) => cursor)).size).toBe(heard.length);
    expect(new Set(heard.map(({ mutation_type }) => mutation_type))).toEqual(new Set(["INSERT", "UPDATE", "DELETE"]));
  },
);
