// Seeded rows and queries for the market.

import fc from "fast-check";
import { COLUMNS, FORWARD, measuresOf, orderingNames, REVERSE, shout, TIERS } from "./evaluator.js";

const LAST_POINT = 8;

// Few values of each kind, so that ties and matches are common. Floats are exact in binary.
const VALUES = {
  text: ["", "a", "Ab", "ab", "b%", "a_b", "o'k\"", "x\\y", "t1", "t2", "t\n"],
  int: [-1, 0, 1, 2, 3, 10],
  float: [-0.5, 0, 0.25, 9, 10.5],
  big: ["-7", "0", "9", "10", "18446744073709551616", "18446744073709551617"],
  tier: TIERS,
  boolean: [true, false],
  date: ["1969-12-31T23:59:59.5", "2024-01-01T00:00:00", "2024-01-01T00:00:00.001", "2024-03-09T10:20:30"],
  bytes: ["\\x", "\\x00", "\\x00ff", "\\xa0"],
};
const COMPARISONS = ["equalTo", "notEqualTo", "lessThan", "lessThanOrEqualTo", "greaterThan", "greaterThanOrEqualTo"];
const OPERATORS = [...COMPARISONS, "distinctFrom", "notDistinctFrom", "in", "notIn"];
const PATTERNS = [
  "includes",
  "startsWith",
  "endsWith",
  "like",
  "notIncludes",
  "notStartsWith",
  "notEndsWith",
  "notLike",
];
const OPTIONAL = ["name", "mentorId", "open", "poolId", "size", "amount", "price", "hash", "motto"];
const IDS = {
  Trader: Array.from({ length: 7 }, (_, i) => `t${i}`),
  Pool: [1, 2, 3, 10],
  Trade: Array.from({ length: 30 }, (_, i) => `x${i}`),
  Badge: ["b0", "b1", "b2", "b3"],
};

class Word {
  constructor(readonly text) {}
  toJSON() {
    return this.text;
  }
}

export function randomSource(seed) {
  const numbers = fc.sample(fc.noBias(fc.nat(1_000_000)), { seed, numRuns: 50_021 });
  let next = 0;
  const below = (bound) => numbers[next++ % numbers.length] % bound;
  const chance = (percent) => below(100) < percent;
  const pick = (list) => list[below(list.length)];
  const some = (least, most, make) => Array.from({ length: least + below(most - least + 1) }, make);
  const merged = (least, most, make) => Object.assign({}, ...some(least, most, make));
  const maybe = (percent, make) => (chance(percent) ? make() : {});

  function cell(type, column, id) {
    if (column === "id") return id;
    if (OPTIONAL.includes(column) && chance(30)) return null;
    if (type === "Badge" && column === "traderId") return id.replace("b", "t");
    return pick(column.endsWith("Id") ? IDS[FORWARD[type][column.slice(0, -2)]] : VALUES[COLUMNS[type][column]]);
  }

  /** Rows come, change and go, some within one point. */
  function history(type) {
    return IDS[type].flatMap((id) => {
      const points = some(1, 4, () => below(LAST_POINT + 1)).sort();
      const versions = points.map((from, i) => ({
        ...Object.fromEntries(Object.keys(COLUMNS[type]).map((column) => [column, cell(type, column, id)])),
        from,
        to: points[i + 1],
      }));
      return versions.filter((_, i) => i === 0 || chance(85));
    });
  }

  function operand(kind) {
    const value = pick(VALUES[kind]);
    return kind === "tier" ? new Word(value) : kind === "bytes" ? value.replace("\\", "0") : value;
  }
  function operators(kind) {
    return merged(chance(8) ? 0 : 1, chance(20) ? 2 : 1, () => {
      if (chance(12)) return { isNull: chance(50) };
      const name = pick(kind === "text" ? [...OPERATORS, ...PATTERNS] : OPERATORS);
      const value = /^(in|notIn)$/.test(name) ? some(0, 3, () => operand(kind)) : operand(kind);
      return { [name + (kind === "text" && chance(30) ? "Insensitive" : "")]: value };
    });
  }
  function measureCondition(type, forHaving) {
    const allowed = ([, aggregate, column]) =>
      !forHaving || !column || ["int", "big", "float"].includes(COLUMNS[type][column]) || /min|max/.test(aggregate);
    const [, aggregate, column] = pick(measuresOf(type).filter(allowed));
    if (!column) return { count: { [pick(COMPARISONS)]: below(4) } };
    const kind = COLUMNS[type][column];
    const isBig = aggregate === "distinctCount" || (aggregate === "sum" && kind === "int");
    const value = isBig && (kind === "big" || !forHaving) ? String(below(4)) : isBig ? below(4) : operand(kind);
    return { [aggregate]: { [column]: { [pick(COMPARISONS)]: value } } };
  }
  function filter(type, depth = 2) {
    return merged(chance(5) ? 0 : 1, chance(25) ? 2 : 1, () => {
      const [forward, reverse] = [FORWARD, REVERSE].map((relations) => pick([...Object.keys(relations[type]), ""]));
      const roll = depth > 0 ? below(10) : 9;
      if (roll === 0) return { not: filter(type, depth - 1) };
      if (roll === 1) return { [pick(["and", "or", "or"])]: some(0, 3, () => filter(type, depth - 1)) };
      if (roll < 4 && forward) {
        return chance(25)
          ? { [`${forward}Exists`]: chance(50) }
          : { [forward]: filter(FORWARD[type][forward], depth - 1) };
      }
      if (roll < 7 && reverse) {
        const [source] = REVERSE[type][reverse];
        if (chance(15)) return { [`${reverse}Exist`]: chance(50) };
        if (chance(65)) return { [reverse]: { [pick(["some", "every", "none"])]: filter(source, depth - 1) } };
        return {
          [reverse]: {
            aggregates: { ...measureCondition(source), ...maybe(40, () => ({ filter: filter(source, 0) })) },
          },
        };
      }
      const [column, kind] = pick(Object.entries(COLUMNS[type]));
      return { [column]: operators(kind) };
    });
  }

  const columnWord = (type) => new Word(shout(pick(Object.keys(COLUMNS[type]))));
  const directed = (name) => new Word(`${name}_${pick(["ASC", "DESC"])}`);
  const order = (type) => ({
    ...maybe(80, () => ({
      orderBy: some(1, 3, () => directed(chance(65) ? columnWord(type).text : pick(orderingNames(type)))),
    })),
    ...maybe(30, () => ({ orderByNull: new Word(pick(["NULLS_FIRST", "NULLS_LAST"])) })),
    ...maybe(15, () => ({ distinct: some(1, 2, () => columnWord(type)) })),
  });
  const size = () =>
    chance(30)
      ? { last: below(9) }
      : { ...maybe(75, () => ({ first: below(9) })), ...maybe(30, () => ({ offset: below(5) })) };
  const point = (name, percent) => maybe(name ? percent : 0, () => ({ [name]: String(below(LAST_POINT + 1)) }));
  const listArguments = (type) => ({ ...maybe(60, () => ({ filter: filter(type) })), ...order(type), ...size() });

  function measureFields(type) {
    const fields = some(1, 3, () => pick(measuresOf(type)));
    return `{ keys ${fields.map(([, aggregate, column]) => (column ? `${aggregate} { ${column} }` : aggregate)).join(" ")} }`;
  }
  function groupField(type) {
    const having = () => (chance(30) ? { [pick(["AND", "OR"])]: some(0, 2, having) } : measureCondition(type, true));
    const args = {
      groupBy: some(1, 2, () => columnWord(type)),
      first: 1 + below(9),
      ...maybe(50, () => ({ orderBy: some(1, 2, () => directed(pick(measuresOf(type))[0])) })),
      ...maybe(40, () => ({ having: having() })),
      ...maybe(20, () => ({ offset: below(3) })),
    };
    return `groupedAggregates${written(args)} ${measureFields(type)}`;
  }
  function rowFields(type, depth, pointName) {
    const relations = [
      ...Object.entries(FORWARD[type]).map(
        ([name, target]) =>
          () =>
            `${name} ${rowFields(target, depth - 1, pointName)}`,
      ),
      ...Object.entries(REVERSE[type]).map(
        ([name, [source]]) =>
          () =>
            nested(name, source),
      ),
      ...(type === "Trader"
        ? [
            () => `badge ${rowFields("Badge", depth - 1, pointName)}`,
            () => nested("poolsByTradeTraderIdAndPoolId", "Pool"),
          ]
        : []),
    ];
    const nested = (name, source) =>
      `${name}${written({ ...listArguments(source), ...point(pointName, 15) })} ${listFields(source, depth - 1, pointName)}`;
    const columns = some(1, 3, () => pick([...Object.keys(COLUMNS[type]), "__typename"]));
    return `{ ${columns.join(" ")} ${some(0, depth > 0 ? 2 : 0, (_, i) => `r${i}: ${pick(relations)()}`).join(" ")} }`;
  }
  function listFields(type, depth, pointName) {
    const info = ["hasNextPage", "hasPreviousPage", "startCursor", "endCursor", "truncated"];
    const parts = [
      [60, () => `nodes ${rowFields(type, depth, pointName)}`],
      [30, () => `edges { cursor node ${rowFields(type, depth, pointName)} }`],
      [60, () => `pageInfo { __typename ${info.filter(() => chance(70)).join(" ")} }`],
      [40, () => "totalCount"],
      [20, () => `aggregates ${measureFields(type)}`],
      [20, () => groupField(type)],
    ];
    return `{ __typename ${parts.flatMap(([percent, make]) => (chance(percent) ? make() : [])).join(" ")} }`;
  }

  const id = (type) => pick(IDS[type]);
  return { chance, pick, maybe, id, history, filter, order, size, point, listArguments, rowFields, listFields };
}

function literal(value) {
  if (value instanceof Word) return value.text;
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{ ${Object.entries(value)
    .map(([name, item]) => `${name}: ${literal(item)}`)
    .join(", ")} }`;
}

/** Arguments as they are written in a query. */
export const written = (args) => (Object.keys(args).length > 0 ? `(${literal(args).slice(2, -2)})` : "");
