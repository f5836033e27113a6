// Queries to start from, written for the schema at hand.

import { getNamedType, isLeafType, isObjectType, parse, print } from "graphql";
import type { ApiTable, Column } from "../../project/api/catalog.js";
import type { Served } from "../catalog.js";

export interface Example {
  title: string;
  query: string;
}

const MAX_COLUMNS = 6;
const ORDERED_TYPES = ["Date", "Int", "BigInt"];

function someColumns({ columns }: ApiTable, most = MAX_COLUMNS): string {
  return columns
    .slice(0, most)
    .map(({ name }) => name)
    .join(" ");
}

function timeColumn({ columns }: ApiTable): Column | undefined {
  const ordered = columns.filter(({ field }) => !field.list && ORDERED_TYPES.includes(field.type.name));
  return (
    ordered.find(({ field }) => field.type.name === "Date") ??
    ordered.find(({ name }) => /block|height|time/i.test(name))
  );
}

function latest(table: ApiTable): Example {
  const column = timeColumn(table);
  const order = column ? `, orderBy: ${column.constant}_DESC` : "";
  return {
    title: `${column ? "The latest" : "Some"} ${table.rootFields.many}`,
    query: `{ ${table.rootFields.many}(first: 10${order}) { nodes { ${someColumns(table)} } } }`,
  };
}

function withRelation(table: ApiTable): Example[] {
  const [name, member] = [...table.members].find(([, { kind }]) => kind === "reverse") ?? [];
  if (member?.kind !== "reverse") return [];
  const related = `${name}(first: 3) { nodes { ${someColumns(member.relation.source, 3)} } }`;
  return [
    {
      title: `Each ${table.rootFields.one} with its ${name}`,
      query: `{ ${table.rootFields.many}(first: 5) { nodes { ${someColumns(table, 3)} ${related} } } }`,
    },
  ];
}

function ofView({ schema }: Served, name: string): Example[] {
  const field = schema.getQueryType()?.getFields()[name];
  const connection = getNamedType(field?.type);
  const row = isObjectType(connection) && getNamedType(connection.getFields().nodes?.type);
  if (!isObjectType(row) || field?.args.some(({ type }) => String(type).endsWith("!"))) return [];
  const columns = Object.values(row.getFields()).filter(({ type }) => isLeafType(getNamedType(type)));
  const selection =
    columns
      .slice(0, MAX_COLUMNS)
      .map((column) => column.name)
      .join(" ") || "__typename";
  return [{ title: `${name}, from the project's own SQL`, query: `{ ${name}(first: 10) { nodes { ${selection} } } }` }];
}

export function exampleQueries(served: Served): Example[] {
  const { tables } = served.api;
  const main = tables.find(timeColumn) ?? tables.at(0);
  const examples = [
    ...(main ? [latest(main)] : []),
    ...tables.flatMap(withRelation).slice(0, 1),
    ...served.userFields.flatMap((name) => ofView(served, name)).slice(0, 1),
    {
      title: "Each chain's progress",
      query: "{ _metadatas { nodes { chain lastProcessedHeight targetHeight indexerHealthy } } }",
    },
  ];
  if (main && served.schema.getSubscriptionType()) {
    const { many } = main.rootFields;
    examples.push({
      title: `Watch ${many} as they change`,
      query: `subscription { ${many} { mutation_type _entity { ${someColumns(main, 4)} } } }`,
    });
  }
  return examples.map(({ title, query }) => ({ title, query: print(parse(query)) }));
}
