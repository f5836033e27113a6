// The model under the names that the API gives it. The schema, the SQL compiler and the check of names all read this.

import type { Entity, Field, Model } from "../model.js";
import type { Aggregate } from "./aggregates.js";
import { camel, constant, distinctPlural, pascal, plural, singular, upperFirst } from "./inflection.js";

export interface Column {
  name: string;
  /** Its spelling in enum values: `VOLUME_U_S_D`. */
  constant: string;
  field: Field;
}

/** `source.column` holds ids of `target`. */
export interface Relation {
  source: ApiTable;
  column: Column;
  target: ApiTable;
  /** The field of `source`. */
  name: string;
  /** The connection on `target`. */
  reverseName: string;
  /** The field of `target` that gives a single row, if the relation is one-to-one. */
  oneToOneName?: string;
}

/** From the target of `near`, through the join rows that hold both relations, to the target of `far`. */
export interface ManyToMany {
  near: Relation;
  far: Relation;
  connectionType: string;
  edgeType: string;
}

/** What a field of an entity's type stands for. */
export type Member =
  | { kind: "column"; column: Column }
  | { kind: "forward"; relation: Relation }
  | { kind: "reverse"; relation: Relation; description?: string }
  | { kind: "oneToOne"; relation: Relation; description?: string }
  | ({ kind: "manyToMany" } & ManyToMany);

export interface ApiTable {
  entity: Entity;
  /** The table's name in the singular, from which most others are made. */
  stem: string;
  rootFields: { one: string; byNodeId: string; many: string; search?: string };
  types: ReturnType<typeof typeNames>;
  /** The first is the id. */
  columns: Column[];
  members: Map<string, Member>;
}

export interface ApiCatalog {
  tables: ApiTable[];
  /** Fields of one entity that would have the same name. Only the first of them is a member. */
  clashes: { table: ApiTable; name: string }[];
}

function typeNames(
  table: string,
  stem: string,
): Record<
  | "row"
  | "connection"
  | "edge"
  | "orderBy"
  | "filter"
  | "distinct"
  | "aggregates"
  | "aggregatesFilter"
  | "groupBy"
  | "groupOrderBy"
  | "having",
  string
> {
  const row = pascal(stem);
  return {
    row,
    connection: pascal(`${plural(row)}-connection`),
    edge: pascal(`${plural(row)}-edge`),
    orderBy: pascal(`${plural(row)}-order-by`),
    filter: `${row}Filter`,
    distinct: `${table}_distinct_enum`,
    aggregates: pascal(`${stem}-aggregates`),
    aggregatesFilter: `${row}AggregatesFilter`,
    groupBy: pascal(`${table}-group-by`),
    groupOrderBy: pascal(`${table}-group-order-by`),
    having: pascal(`${table}-having-input`),
  };
}

export function aggregateTypes(
  { types }: ApiTable,
  aggregate: Aggregate,
): Record<"output" | "filter" | "having", string> {
  const word = upperFirst(aggregate);
  return {
    output: types.aggregates.replace(/Aggregates$/, `${word}$&`),
    filter: `${types.row}${word}AggregateFilter`,
    having: types.having.replace(/Input$/, `${word}$&`),
  };
}

export function toManyFilterType({ source, target }: Relation): string {
  return pascal(`${target.types.row}-to-many-${source.types.row}-filter`);
}

function describeTable(entity: Entity): ApiTable {
  // `TransferInput` and `TransferPatch` were once the names of Transfer's mutation arguments.
  const stem = singular(entity.table).replace(/._(input|patch)$/, "$&_record");
  return {
    entity,
    stem,
    rootFields: {
      one: camel(stem),
      byNodeId: camel(`${stem}-by-nodeId`),
      many: camel(distinctPlural(stem)),
      search: entity.fullText && camel(`search_${entity.table}`),
    },
    types: typeNames(entity.table, stem),
    columns: entity.fields.map((field) => ({ name: camel(field.column), constant: constant(field.column), field })),
    members: new Map(),
  };
}

const OPPOSITES = new Map([
  ["parent", "child"],
  ["child", "parent"],
  ["author", "authored"],
  ["editor", "edited"],
  ["reviewer", "reviewed"],
]);

/** Names for a reverse side that the schema does not declare, the preferred one first. */
function impliedNames({ source, column, target }: Relation, list: boolean): string[] {
  const role = column.field.column.replace(/_id$/, "");
  const short = list ? distinctPlural(source.stem) : source.stem;
  const long = camel(`${list ? plural(source.stem) : source.stem}-by-${column.name}`);
  if (OPPOSITES.has(role)) return [camel(`${OPPOSITES.get(role)}-${short}`), long];
  return role === singular(target.entity.table) ? [camel(short), long] : [long];
}

function isUnique({ source, column }: Relation): boolean {
  return source.entity.indexes.some(({ unique, fields }) => unique && fields.join() === column.field.name);
}

function addManyToMany(near: Relation, far: Relation): void {
  const name = camel(`${plural(far.target.stem)}-by-${near.source.stem}-${near.column.name}-and-${far.column.name}`);
  const prefix = pascal(`${near.target.types.row}-${name}-many-to-many`);
  if (near.target.members.has(name)) return;
  const types = { connectionType: `${prefix}Connection`, edgeType: `${prefix}Edge` };
  near.target.members.set(name, { kind: "manyToMany", near, far, ...types });
}

export function buildCatalog(model: Model): ApiCatalog {
  const tables = model.entities.map(describeTable);
  const byName = new Map(tables.map((table) => [table.entity.name, table]));
  const clashes: ApiCatalog["clashes"] = [];
  function add(table: ApiTable, name: string, member: Member): void {
    if (table.members.has(name)) clashes.push({ table, name });
    else table.members.set(name, member);
  }

  const relations: Relation[] = [];
  for (const source of tables) {
    for (const column of source.columns) {
      add(source, column.name, { kind: "column", column });
      const target = column.field.relation && byName.get(column.field.relation.target);
      if (!target) continue;
      const name = camel(column.field.column.replace(/_id$/, ""));
      const relation = { source, column, target, name, reverseName: "" };
      relations.push(relation);
      add(source, name, { kind: "forward", relation });
    }
  }

  // Declared names come first, so that an implied one gives way to them.
  for (const relation of relations) {
    for (const { name, source, sourceField, list, description } of relation.target.entity.derived) {
      if (source !== relation.source.entity.name || sourceField !== relation.column.field.name) continue;
      add(relation.target, name, { kind: list ? "reverse" : "oneToOne", relation, description });
      if (list) relation.reverseName = name;
      else relation.oneToOneName = name;
    }
  }
  for (const relation of relations) {
    const { target } = relation;
    const freeName = (list: boolean): string => {
      const names = impliedNames(relation, list);
      return names.find((name) => !target.members.has(name)) ?? names[0];
    };
    if (!relation.reverseName) {
      relation.reverseName = freeName(true);
      add(target, relation.reverseName, { kind: "reverse", relation });
    }
    if (isUnique(relation) && !relation.oneToOneName && !target.members.has(freeName(false))) {
      relation.oneToOneName = freeName(false);
      add(target, relation.oneToOneName, { kind: "oneToOne", relation });
    }
  }

  for (const table of tables) {
    const own = relations.filter(({ source }) => source === table);
    for (const near of own) for (const far of own) if (near !== far) addManyToMany(near, far);
  }
  return { tables, clashes };
}
