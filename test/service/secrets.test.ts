// Keys planted in an endpoint's URL, in a header and in the database's password, with an endpoint that echoes them.
import { describe, expect, test } from "vitest";
import { hasPostgres } from "../support/database.js";
import { bundle, deploy, manifest, startChain } from "./support.js";

const KEYS = {
  path: "PATHkey0123456789",
  query: "QUERYkey0123456789",
  header: "HEADERkey012345",
  password: "PASSword0123",
};
const ANY_KEY = new RegExp(Object.values(KEYS).join("|"));
const ECHO = `refused ${KEYS.path} ${KEYS.query} ${KEYS.header}`;
const keyed = (url: string) => `${url}/v2/${KEYS.path}?apikey=${KEYS.query}`;
const withKeys = (url: string) => ({ [keyed(url)]: { headers: { authorization: `Bearer ${KEYS.header}` } } });

describe.skipIf(!hasPostgres)("planted keys", () => {
  test("show nowhere while an endpoint fails, nor when a handler throws them", async () => {
    const { chain, server, endpoint } = await startChain();
    const leak = `if (log.blockNumber === 45) throw new Error("leaked ${ECHO} ${KEYS.password}")`;
    const app = await deploy({
      "project.yaml": manifest({ endpoint: withKeys(endpoint) }),
      "dist/index.js": bundle({ first: leak }),
    });
    const node = app.command(["node", "--port=0", "--log-level=trace", `--unknown=${KEYS.path}`], {
      DB_PASS: KEYS.password,
    });
    const url = await node.monitorUrl();
    const seen: string[] = [];
    const readStored = async () =>
      JSON.stringify(await app.rows("select status, config, m.* from app._leases, app._chains, app._metadata m"));
    await node.until(async () => (await app.height()) === 40);
    const replies = [
      { status: 500, body: ECHO },
      { body: { jsonrpc: "2.0", id: null, error: { code: -32000, message: ECHO } } },
    ];
    for (const reply of replies) {
      const { requests } = server.stats;
      server.options.intercept = () => reply;
      await node.until(() => server.stats.requests > requests + 1);
      for (const path of ["meta", "health", "metrics"]) seen.push(await (await fetch(`${url}/${path}`)).text());
      seen.push(await readStored());
    }
    server.options.intercept = undefined;
    chain.mine(10);
    const { status, output } = await node.ended();
    expect(status).toBe(1);
    expect(output).toContain("leaked refused *** *** *** ***");
    expect([output, ...seen, await readStored()].join("\n")).not.toMatch(ANY_KEY);
  });

  test("a handler's error is logged with its cause and without the keys of .env, and is not served", async () => {
    const first = `throw new Error("unmasked words", { cause: new Error("price at " + process.env.PRICES) })`;
    const app = await deploy({
      "project.yaml": manifest(await startChain()),
      "dist/index.js": bundle({ first }),
      ".env": `PRICES=https://prices.invalid/?key=${KEYS.query}`,
    });
    const { output } = await app.node().ended();
    expect(output).toMatch(/unmasked words.*Caused by: Error: price at https:\/\/prices.invalid\/\?key=\*\*\*/s);
    const [{ status }] = await app.rows("select status from app._leases");
    expect(status.error).toMatch(
      /^\[handler-failed\] The handler handleTransfer failed [^\n]* The node's log has the details.$/,
    );
  });

  test("show in no failure at the start", async () => {
    const dead = await startChain({}, { intercept: () => ({ status: 401, body: `invalid api key: ${ECHO}` }) });
    const other = await startChain({ chainId: 5 });
    const app = await deploy({
      "project.yaml": manifest({ endpoint: withKeys(dead.endpoint) }),
      "broken.yaml": `network:\n  endpoint: [${keyed(dead.endpoint)}\n  chainId: {`,
      "options.yaml": `networkEndpoint: "${keyed(dead.endpoint)}\n  x: {`,
    });
    const { DB_HOST, DB_PORT } = app.env;
    const failures: [string[], object][] = [
      [[], {}],
      [[`--network-endpoint=${keyed(other.endpoint)}`], {}],
      [[`--network-endpoint=${keyed("htp://x y")}`], {}],
      [["--network-endpoint", other.endpoint, "--network-endpoint-config", `{"headers":${KEYS.header}}`], {}],
      [["-f", "broken.yaml"], {}],
      [["-c", "options.yaml"], {}],
      [[], { DATABASE_URL: `postgres://postgres:${KEYS.password}@${DB_HOST}:${DB_PORT}/missing` }],
      [[], { DATABASE_URL: `postgres://postgres:${KEYS.password}@${DB_HOST}:port/x` }],
    ];
    for (const [flags, env] of failures) {
      const { status, output } = await app.command(["node", "--port=0", ...flags], env).ended();
      expect(status, output).toBe(1);
      expect(output).toContain("Error: ");
      expect(output).not.toMatch(ANY_KEY);
    }
  });
});
