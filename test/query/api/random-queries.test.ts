import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/database.js";
import { COLUMNS, createEvaluator } from "./evaluator.js";
import { clientOf, layoutOf, MARKET, openDatabase } from "./fixture.js";
import { randomSource, written } from "./random.js";

const SEED = Number(process.env.TEST_SEED ?? 1);
const ROUNDS = Number(process.env.TEST_ROUNDS ?? 60);
const LIMIT = 6;
const TYPES = ["Trader", "Trader", "Trade", "Trade", "Trade", "Pool", "Badge"];
const plain = (value) => JSON.parse(JSON.stringify(value));

/** Hides the text of cursors, having checked that those in `pageInfo` are those of the outermost edges. */
function withoutCursors(data) {
  const text = JSON.stringify(data, (_, value) => {
    const { startCursor, endCursor } = value?.pageInfo ?? {};
    if (value?.edges && startCursor) expect(startCursor).toBe(value.edges[0].cursor);
    if (value?.edges && endCursor) expect(endCursor).toBe(value.edges.at(-1).cursor);
    return value;
  });
  return JSON.parse(text, (key, value) => (/cursor$/i.test(key) && value ? "cursor" : value));
}

describe.each(
  [
    { kind: "postgres", history: "height", pointName: "blockHeight" },
    { kind: "postgres", history: "off", pointName: undefined },
    { kind: "embedded", history: "time", pointName: "timestamp" },
    { kind: "postgres", history: "height", pointName: "blockHeight", repeats: "often" },
    { kind: "postgres", history: "time", pointName: "timestamp", repeats: "mostly" },
  ].filter(({ kind }) => hasPostgres || kind === "embedded"),
)("$kind, history $history, repeats $repeats", ({ kind, history, pointName, repeats }) => {
  const random = randomSource(SEED * 10 + history.length);
  const cursors = new Map();
  let database: Awaited<ReturnType<typeof openDatabase>>;
  let client: ReturnType<typeof clientOf>;
  let evaluate: ReturnType<typeof createEvaluator>;

  beforeAll(async () => {
    const layout = layoutOf(MARKET, { history });
    database = await openDatabase(kind);
    await database.createSchema(layout);
    const versions = Object.fromEntries(Object.keys(COLUMNS).map((type) => [type, random.history(type)]));
    for (const type in versions) await database.insert(layout, type, versions[type]);
    // Statistics that claim everything of every field bring out the SQL for large tables.
    const traits = { repeats, repeatsInHistory: repeats, inWritingOrder: true, rises: true };
    const fields = layout.model.entities.flatMap(({ name, fields }) =>
      fields.filter(({ list, type }) => !list && type.kind !== "json").map((field) => `${name}.${field.name}`),
    );
    const statistics = repeats && Object.fromEntries(fields.map((name) => [name, traits]));
    client = clientOf(layout, database.run, { queryLimit: LIMIT, statistics });
    evaluate = createEvaluator(client.api.schema, versions, { limit: LIMIT, cursors });
  });
  afterAll(() => database?.close());

  async function check(text, variables?) {
    const actual = withoutCursors(await client.data(text, variables));
    expect({ data: actual }, `seed ${SEED}: ${text} ${JSON.stringify(variables)}`).toEqual(evaluate(text, variables));
  }

  test("nested queries give what the evaluator gives", async () => {
    for (let round = 0; round < ROUNDS; round++) {
      const [type, other] = [random.pick(TYPES), random.pick(TYPES)];
      const list = written({ ...random.listArguments(type), ...random.point(pointName, 50) });
      const one = written({ id: random.id(other), ...random.point(pointName, 50) });
      await check(`{ ${type.toLowerCase()}s${list} ${random.listFields(type, 2, pointName)}
        ${other.toLowerCase()}${one} ${random.rowFields(other, 1, pointName)} }`);
    }
  });

  test("one document pages rightly under any variables, though plans are shared", async () => {
    for (let round = 0; round < ROUNDS; round++) {
      const type = random.pick(TYPES);
      const field = `${type.toLowerCase()}s`;
      const types = {
        ...{ filter: `${type}Filter`, orderBy: `[${type}sOrderBy!]`, orderByNull: "NullOrder" },
        ...{ distinct: `[${field}_distinct_enum]`, first: "Int", last: "Int", offset: "Int" },
        ...{ after: "Cursor", before: "Cursor", ...(pointName && { [pointName]: "String" }) },
      };
      const names = Object.keys(types);
      const text = `query (${names.map((name) => `$${name}: ${types[name]}`)}) { ...Page }
        fragment Page on Query { page: ${field}(${names.map((name) => `${name}: $${name}`)}) {
          totalCount edges { cursor node { id } } pageInfo { hasNextPage hasPreviousPage startCursor endCursor } } }`;

      const order = plain({ ...random.order(type), ...random.point(pointName, 50) });
      const { edges } = (await client.data(text, { ...order, ...random.size() })).page;
      for (const { cursor, node } of edges) cursors.set(cursor, node.id);
      const bound = (name, percent) =>
        random.maybe(edges.length > 0 ? percent : 0, () => ({ [name]: random.pick(edges).cursor }));
      const rest = plain({ ...random.size(), ...random.maybe(40, () => ({ filter: random.filter(type, 1) })) });
      for (let i = 0; i < 3; i++)
        await check(text, { ...order, ...rest, ...bound("after", 65), ...bound("before", 40) });
    }
  });
});
