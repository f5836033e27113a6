// Answers queries about the market from rows in memory, in the plainest way, sharing no code with the compiler.

import { buildClientSchema, execute, getNamedType, introspectionFromSchema, parse } from "graphql";

export const TIERS = ["GOLD", "SILVER", "BRONZE"];

export const COLUMNS = {
  Trader: { id: "text", name: "text", tier: "tier", funds: "big", mentorId: "text" },
  Pool: { id: "int", fee: "float", open: "boolean" },
  Trade: {
    ...{ id: "text", traderId: "text", poolId: "int", block: "int", size: "int", amount: "big" },
    ...{ price: "float", madeAt: "date", hash: "bytes" },
  },
  Badge: { id: "text", traderId: "text", motto: "text" },
};
export const FORWARD = {
  Trader: { mentor: "Trader" },
  Pool: {},
  Trade: { trader: "Trader", pool: "Pool" },
  Badge: { trader: "Trader" },
};
export const REVERSE = {
  Trader: { pupils: ["Trader", "mentorId"], trades: ["Trade", "traderId"], badges: ["Badge", "traderId"] },
  Pool: { trades: ["Trade", "poolId"] },
  Trade: {},
  Badge: {},
};
export const shout = (name) => name.replace(/[A-Z]/g, "_$&").toUpperCase();

const COMPARABLE = {
  text: (value) => value,
  int: Number,
  float: Number,
  boolean: Number,
  big: BigInt,
  tier: (value) => TIERS.indexOf(value),
  date: (value) => Date.parse(`${value}Z`),
  bytes: (value) => value.slice(2),
};
const comparable = (kind, value) => (value === null ? null : COMPARABLE[kind](value));
const cell = (type, row, column) => comparable(COLUMNS[type][column], row[column]);
const sign = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

// SQL's three truth values, and undefined for a condition that is left out.
const given = (truths) => truths.filter((truth) => truth !== undefined);
const not = (truth) => (typeof truth === "boolean" ? !truth : truth);
function all(truths) {
  if (given(truths).length === 0) return undefined;
  return truths.includes(false) ? false : truths.includes(null) ? null : true;
}
const any = (truths) => not(all(truths.map(not)));

const TESTS = {
  equalTo: (a, b) => sign(a, b) === 0,
  lessThan: (a, b) => a < b,
  lessThanOrEqualTo: (a, b) => a <= b,
  greaterThan: (a, b) => a > b,
  greaterThanOrEqualTo: (a, b) => a >= b,
  includes: (a, b) => a.includes(b),
  startsWith: (a, b) => a.startsWith(b),
  endsWith: (a, b) => a.endsWith(b),
  like: (a, b) => new RegExp(`^${b.replace(/\\.|./g, likePiece)}$`, "s").test(a),
};
const likePiece = (piece) => ({ "%": ".*", _: "." })[piece] ?? piece.at(-1).replace(/\W/, "\\$&");

function test(kind, value, operator, operand) {
  if (operator.endsWith("Insensitive")) {
    const lower = (text) => (Array.isArray(text) ? text.map(lower) : (text?.toLowerCase() ?? null));
    return test(kind, lower(value), operator.replace("Insensitive", ""), lower(operand));
  }
  if (operator.startsWith("not")) return not(test(kind, value, operator[3].toLowerCase() + operator.slice(4), operand));
  if (operator === "isNull") return (value === null) === operand;
  if (operator === "distinctFrom") return test(kind, value, "equalTo", operand) !== true;
  if (operator === "in") return any([false, ...operand.map((item) => test(kind, value, "equalTo", item))]);
  return value === null ? null : TESTS[operator](comparable(kind, value), comparable(kind, operand));
}
const testAll = (kind, value, operators) =>
  all(Object.entries(operators).map(([operator, operand]) => test(kind, value, operator, operand)));

/** The aggregate as the API sends it, and its kind. */
function measure(type, rows, aggregate, column) {
  if (aggregate === "count") return ["int", rows.length];
  const kind = COLUMNS[type][column];
  const values = rows.map((row) => row[column]).filter((value) => value !== null);
  if (aggregate === "distinctCount") return ["big", String(new Set(values).size)];
  if (aggregate === "sum" && kind === "float") return [kind, values.reduce((sum, value) => sum + value, 0)];
  if (aggregate === "sum") return ["big", String(values.reduce((sum, value) => sum + BigInt(value), 0n))];
  values.sort((a, b) => sign(comparable(kind, a), comparable(kind, b)));
  return [kind, values.at(aggregate === "min" ? 0 : -1) ?? null];
}

function testMeasures(type, rows, { filter: _, count, AND = [], OR = [], ...aggregates }) {
  return all([
    count && testAll(...measure(type, rows, "count"), count),
    ...AND.map((part) => testMeasures(type, rows, part)),
    any(OR.map((part) => testMeasures(type, rows, part))),
    ...Object.entries(aggregates).flatMap(([aggregate, columns]) =>
      Object.entries(columns).map(([column, tests]) => testAll(...measure(type, rows, aggregate, column), tests)),
    ),
  ]);
}

/** For each measure of `type` that can be ordered by: its name in an enum value, the aggregate and the column. */
export function measuresOf(type) {
  const list = [["COUNT", "count"]];
  for (const [column, kind] of Object.entries(COLUMNS[type])) {
    const isNumber = ["int", "big", "float"].includes(kind);
    const aggregates = [
      "distinctCount",
      ...(isNumber ? ["sum"] : []),
      ...(isNumber || kind === "date" ? ["min", "max"] : []),
    ];
    list.push(...aggregates.map((aggregate) => [`${shout(aggregate)}_${shout(column)}`, aggregate, column]));
  }
  return list;
}

/** The rows as of one point. */
class World {
  constructor(
    readonly versions,
    readonly point,
  ) {}

  at(point) {
    return point === undefined || point === "9223372036854775807" ? this : new World(this.versions, Number(point));
  }
  rows(type) {
    return this.versions[type].filter(({ from, to }) => from <= this.point && (to === undefined || this.point < to));
  }
  forward(type, row, name) {
    return this.rows(FORWARD[type][name]).find(({ id }) => id === row[`${name}Id`]);
  }
  reverse(type, row, name) {
    const [source, column] = REVERSE[type][name];
    return this.rows(source).filter((other) => other[column] === row.id);
  }
  filter(type, rows, filter) {
    return rows.filter((row) => [true, undefined].includes(this.matches(type, row, filter ?? {})));
  }

  matches(type, row, filter) {
    return all(Object.entries(filter).map(([name, part]) => this.matchesPart(type, row, name, part)));
  }
  isLeftOut(type, filter) {
    return this.matches(type, this.versions[type][0], filter) === undefined;
  }
  matchesPart(type, row, name, part) {
    if (name === "not") return not(this.matches(type, row, part));
    if (name === "and" || name === "or")
      return (name === "and" ? all : any)(part.map((item) => this.matches(type, row, item)));
    if (name in COLUMNS[type]) return testAll(COLUMNS[type][name], row[name], part);
    if (name.endsWith("Exists")) return Boolean(this.forward(type, row, name.slice(0, -6))) === part;
    if (name.endsWith("Exist")) return this.reverse(type, row, name.slice(0, -5)).length > 0 === part;
    if (name in FORWARD[type]) {
      if (this.isLeftOut(FORWARD[type][name], part)) return undefined;
      const other = this.forward(type, row, name);
      return other !== undefined && this.matches(FORWARD[type][name], other, part) === true;
    }
    const [source] = REVERSE[type][name];
    const others = this.reverse(type, row, name);
    return all(
      Object.entries(part).map(([quantifier, inner]) => {
        if (quantifier === "aggregates") return testMeasures(source, this.filter(source, others, inner.filter), inner);
        if (this.isLeftOut(source, inner)) return undefined;
        const truths = others.map((other) => this.matches(source, other, inner));
        return quantifier === "every" ? !truths.includes(false) : truths.includes(true) === (quantifier === "some");
      }),
    );
  }

  /** Each ordering's name, with a function from a row to its key. */
  orderings(type) {
    const keys = { PRIMARY_KEY: (row) => cell(type, row, "id") };
    for (const column in COLUMNS[type]) keys[shout(column)] = (row) => cell(type, row, column);
    for (const [name, target] of Object.entries(FORWARD[type])) {
      for (const column in COLUMNS[target]) {
        keys[`${target.toUpperCase()}_BY_${shout(name)}_ID__${shout(column)}`] = (row) =>
          comparable(COLUMNS[target][column], this.forward(type, row, name)?.[column] ?? null);
      }
      for (const [farName, far] of Object.entries(FORWARD[target])) {
        const path = `${target.toUpperCase()}_BY_${shout(name)}_ID__${far.toUpperCase()}_BY_${shout(farName)}_ID`;
        for (const column of Object.keys(COLUMNS[far]).filter((column) => !/^id$|Id$/.test(column))) {
          keys[`${path}__${shout(column)}`] = (row) => {
            const near = this.forward(type, row, name);
            return comparable(COLUMNS[far][column], (near && this.forward(target, near, farName))?.[column] ?? null);
          };
        }
      }
    }
    for (const [name, [source]] of Object.entries(REVERSE[type])) {
      for (const [suffix, ...what] of measuresOf(source)) {
        keys[`${shout(name)}_${suffix}`] = (row) =>
          comparable(...measure(source, this.reverse(type, row, name), ...what));
      }
    }
    return keys;
  }
}

export const orderingNames = (type) => Object.keys(new World().orderings(type));

function comparator(values, keys, nullsOf = () => undefined) {
  return (a, b) => {
    for (const value of values) {
      const descending = value.endsWith("_DESC");
      const key = keys[value.replace(/_(ASC|DESC)$/, "")];
      const [x, y] = [key(a), key(b)];
      const nullsFirst = nullsOf(value) ? nullsOf(value) === "NULLS_FIRST" : descending;
      if ((x === null) !== (y === null)) return (x === null) === nullsFirst ? -1 : 1;
      if (sign(x, y) !== 0) return descending ? sign(y, x) : sign(x, y);
    }
    return 0;
  };
}

function connection(world, type, candidates, args, { limit, cursors }) {
  const filtered = world.filter(type, candidates, args.filter);
  const keys = world.orderings(type);
  const asked = [...(args.orderBy ?? []), "ID_ASC"].map((value) => value.replace("PRIMARY_KEY", "ID"));
  const leading = (args.distinct ?? []).map(
    (name) => asked.find((value) => [`${name}_ASC`, `${name}_DESC`].includes(value)) ?? `${name}_ASC`,
  );
  const nullsOf = (value) => asked.includes(value) && args.orderByNull;
  const compare = comparator(leading.length > 0 ? leading : asked, keys, nullsOf);
  const rows = filtered
    .toSorted(comparator([...leading, ...asked], keys, nullsOf))
    .filter((row, i, sorted) => i === 0 || compare(sorted[i - 1], row) !== 0);

  const at = (cursor) => world.rows(type).find(({ id }) => id === cursors.get(cursor));
  const early = args.after ? rows.filter((row) => compare(row, at(args.after)) <= 0) : [];
  const late = args.before ? rows.filter((row) => compare(row, at(args.before)) >= 0) : [];
  const between = rows.filter((row) => !early.includes(row) && !late.includes(row));
  const wanted = args.first ?? args.last ?? Number.POSITIVE_INFINITY;
  const size = Math.min(wanted, limit);
  const start =
    args.last === undefined ? Math.min(args.offset ?? 0, between.length) : Math.max(between.length - size, 0);
  const nodes = between.slice(start, start + size).map((row) => ({ world, type, row }));
  const more = start + size < between.length;
  const cursor = nodes.length > 0 ? "cursor" : null;
  return {
    nodes,
    edges: nodes.map((node) => ({ cursor, node })),
    totalCount: rows.length,
    pageInfo: {
      hasPreviousPage: early.length > 0 || start > 0 || args.offset > 0,
      hasNextPage: late.length > 0 || more,
      truncated: wanted > limit && (args.last === undefined ? more : start > 0),
      startCursor: cursor,
      endCursor: cursor,
    },
    aggregates: measures(type, filtered, null),
    groupedAggregates: (groupArgs) => groups(type, filtered, groupArgs),
  };
}

function measures(type, rows, keys) {
  const of = (aggregate) =>
    new Proxy(
      {},
      { get: (_, column) => (column in COLUMNS[type] ? measure(type, rows, aggregate, column)[1] : undefined) },
    );
  return {
    keys,
    count: rows.length,
    sum: of("sum"),
    min: of("min"),
    max: of("max"),
    distinctCount: of("distinctCount"),
  };
}

function groups(type, rows, { groupBy, having = {}, orderBy = [], first, offset = 0 }) {
  const columns = groupBy.map((name) => Object.keys(COLUMNS[type]).find((column) => shout(column) === name));
  const printed = (row) => columns.map((column) => row[column]?.toString().replace(/(?<=-\d\d)T/, " ") ?? null);
  const byKeys = new Map();
  for (const row of rows)
    byKeys.set(JSON.stringify(printed(row)), [...(byKeys.get(JSON.stringify(printed(row))) ?? []), row]);
  const measured = Object.fromEntries(
    measuresOf(type).map(([name, ...what]) => [name, (group) => comparable(...measure(type, group, ...what))]),
  );
  const keys = Object.fromEntries(columns.map((column) => [column, (group) => cell(type, group[0], column)]));
  const byKey = comparator(
    columns.map((column) => `${column}_ASC`),
    keys,
  );
  return [...byKeys.values()]
    .filter((group) => [true, undefined].includes(testMeasures(type, group, having)))
    .sort((a, b) => comparator(orderBy, measured, () => "NULLS_LAST")(a, b) || byKey(a, b))
    .slice(offset, offset + first)
    .map((group) => measures(type, group, printed(group[0])));
}

/** `paging.cursors` maps the real API's cursors to ids. */
export function createEvaluator(realSchema, versions, paging) {
  const schema = buildClientSchema(introspectionFromSchema(realSchema));
  const present = new World(versions, Number.POSITIVE_INFINITY);

  function fieldResolver(source, args, _context, { fieldName: name, parentType, returnType }) {
    const world = (source?.world ?? present).at(args.blockHeight ?? args.timestamp);
    const node = (type, row) => row && { world, type, row };
    const list = (type, rows) => connection(world, type, rows, args, paging);
    if (parentType.name === "Query") {
      const type = getNamedType(returnType).name.replace("sConnection", "");
      return "id" in args
        ? node(
            type,
            world.rows(type).find(({ id }) => id === args.id),
          )
        : list(type, world.rows(type));
    }
    if (!source.world) return typeof source[name] === "function" ? source[name](args) : source[name];
    const { type, row } = source;
    if (name in FORWARD[type]) return node(FORWARD[type][name], world.forward(type, row, name));
    if (name in REVERSE[type]) return list(REVERSE[type][name][0], world.reverse(type, row, name));
    if (name === "badge") return node("Badge", world.reverse(type, row, "badges")[0]);
    if (name !== "poolsByTradeTraderIdAndPoolId") return row[name];
    const ids = world.reverse(type, row, "trades").map(({ poolId }) => poolId);
    return list(
      "Pool",
      world.rows("Pool").filter(({ id }) => ids.includes(id)),
    );
  }
  return (text, variableValues) =>
    JSON.parse(JSON.stringify(execute({ schema, document: parse(text), variableValues, fieldResolver })));
}
