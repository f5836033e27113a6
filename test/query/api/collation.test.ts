import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../../src/database/connection.js";
import { createReader } from "../../../src/database/reader.js";
import { prepareSchema } from "../../../src/database/setup/prepare.js";
import { embeddedTarget } from "../../../src/database/target.js";
import { parseSchema } from "../../../src/project/schema.js";
import { createDatabase, ENGLISH, hasPostgres } from "../../support/database.js";
import { clientOf } from "./fixture.js";

/** In the order of their bytes. */
const NAMES = ["B", "Z", "_x", "a", "a b", "ab", "É", "é"];
const CASES: [string, string[]][] = [
  ["orderBy: NAME_ASC", NAMES],
  ["orderBy: TAGS_ASC", NAMES],
  ["distinct: TAGS", NAMES],
  ["orderBy: ID_DESC, first: 3", ["é", "É", "ab"]],
  ['filter: { name: { greaterThan: "Z" } }', NAMES.slice(2)],
  ['filter: { tags: { lessThan: ["a", "\\"q\\\\"] } }', NAMES.slice(0, 3)],
  ['filter: { name: { equalToInsensitive: "É" } }', ["É", "é"]],
  ['filter: { name: { inInsensitive: ["É", "b"] } }', ["B", "É", "é"]],
  ['filter: { name: { includesInsensitive: "é" } }', ["É", "é"]],
  ['filter: { name: { greaterThanInsensitive: "Y" } }', ["Z", "É", "é"]],
];

test.each(["PGlite", ...(hasPostgres ? ["collation C", "English collation"] : [])])(
  "text has one order on %s",
  async (kind) => {
    const database =
      kind === "PGlite" ? undefined : await createDatabase(undefined, kind === "collation C" ? "" : ENGLISH);
    const target = database?.target ?? (await embeddedTarget());
    const sql = await connect(target);
    const reader = createReader(target, { maxConnections: 1, timeoutMs: 60_000, maxQueue: 1 });
    onTestFinished(async () => {
      await Promise.all([reader.close(), sql.close()]);
      await (database?.drop() ?? target.pglite.close());
    });
    const model = parseSchema("type Thing @entity { id: ID! name: String @index tags: [String!] }", "schema.graphql");
    const layout = await prepareSchema(sql, { schema: "app", model, history: "off", multiChain: false, chains: [] });
    await sql.query(
      `insert into app.things (id, name, tags) select n, n, jsonb_build_array(n, '"q\\') from unnest($1::text[]) n`,
      [NAMES.toReversed()],
    );
    const { ask } = clientOf(layout, async (text, values) => (await reader.run(text, values))[0]);
    const things = async (args: string, fields = "edges { cursor node { name } }") => {
      const { data, errors } = await ask(`{ things(${args}) { ${fields} } }`);
      expect(errors, args).toBeUndefined();
      return data.things;
    };
    const names = ({ edges }) => edges.map(({ node }) => node.name);
    for (const [args, expected] of CASES) {
      const page = await things(args);
      expect(names(page), args).toEqual(expected);
      const rest = await things(`${args.replace("first: 3", "first: 2")}, after: "${page.edges[0].cursor}"`);
      expect(names(rest), args).toEqual(expected.slice(1));
    }
    const groups = await things(
      "first: 0",
      "names: groupedAggregates(groupBy: NAME, first: 9) { keys } tags: groupedAggregates(groupBy: TAGS, first: 9) { keys }",
    );
    expect(groups.names.map(({ keys }) => keys[0])).toEqual(NAMES);
    expect(groups.tags.map(({ keys }) => JSON.parse(keys[0])[0])).toEqual(NAMES);
  },
);
