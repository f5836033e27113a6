// Refuses a schema whose names would collide in the generated API.

import { ChainloomError } from "../common/errors.js";
import { AGGREGATES, canSelect } from "./api/aggregates.js";
import { type ApiTable, aggregateTypes, buildCatalog, toManyFilterType } from "./api/catalog.js";
import type { Model } from "./model.js";

const FILTERED_SCALARS = ["String", "Int", "Float", "Boolean", "BigInt", "BigFloat", "Datetime", "JSON"];
const BUILT_IN_TYPES = [
  ...FILTERED_SCALARS.flatMap((scalar) => [scalar, `${scalar}Filter`]),
  ...["Int", "Float", "Bigfloat", "Datetime"].map((scalar) => `Having${scalar}Filter`),
  ...["ID", "Date", "Cursor", "Query", "Node", "PageInfo", "NullOrder", "BytesFilter"],
  ...["_Metadata", "_Metadatas", "_MetadatasEdge", "TableEstimate"],
];
const BUILT_IN_ROOT_FIELDS = ["query", "node", "nodeId", "_metadata", "_metadatas", "_cursor"];
const RESERVED_FIELDS = ["nodeId", "and", "or", "not"];
const BUILT_IN = "the API itself";

function* typesOf(table: ApiTable): Iterable<string> {
  yield* Object.values(table.types);
  for (const aggregate of AGGREGATES) {
    const { output, filter, having } = aggregateTypes(table, aggregate);
    if (table.columns.some(({ field }) => canSelect(aggregate, field))) yield* [output, filter, having];
  }
  const toMany = new Set<string>();
  for (const member of table.members.values()) {
    if (member.kind === "reverse") toMany.add(toManyFilterType(member.relation));
    if (member.kind === "manyToMany") yield* [member.connectionType, member.edgeType];
  }
  yield* toMany;
}

/** The enums that some entity's field holds. The API has no others. */
export function enumsInUse({ entities, enums }: Model): Model["enums"] {
  const types = entities.flatMap(({ fields }) => fields.map(({ type }) => type));
  return enums.filter(({ name }) => types.some((type) => type.kind === "enum" && type.name === name));
}

/** Reports the first collision of each owner, since one pair of entities may collide in dozens of names. */
function collisions(noun: string, claims: [owner: string, names: Iterable<string>][]): string[] {
  const owners = new Map<string, string>();
  return claims.flatMap(([owner, names]) => {
    for (const name of names) {
      const other = owners.get(name);
      if (other === BUILT_IN) return `${owner} would get the ${noun} "${name}", which ${other} has. Rename it.`;
      if (other) return `${other} and ${owner} would both get the ${noun} "${name}". Rename one of them.`;
      owners.set(name, owner);
    }
    return [];
  });
}

export function checkApiNames(model: Model): void {
  const { tables, clashes } = buildCatalog(model);
  const ofTables = (names: (table: ApiTable) => Iterable<string>): [string, Iterable<string>][] =>
    tables.map((table) => [`entity ${table.entity.name}`, names(table)]);
  const problems = [
    ...collisions("type", [
      [BUILT_IN, BUILT_IN_TYPES],
      ...enumsInUse(model).map(({ name }): [string, string[]] => [
        `enum ${name}`,
        [name, `${name}Filter`, `${name}ListFilter`],
      ]),
      ...ofTables(typesOf),
    ]),
    ...collisions("root field", [
      [BUILT_IN, BUILT_IN_ROOT_FIELDS],
      ...ofTables(({ rootFields }) => Object.values(rootFields).filter(Boolean)),
    ]),
    ...clashes.map(
      ({ table, name }) =>
        `two fields of entity ${table.entity.name} would both be called "${name}". ` +
        "Rename one, or name the reverse side of the relation with @derivedFrom.",
    ),
    ...tables.flatMap(({ entity, members }) =>
      [...members.keys()]
        .filter((name) => RESERVED_FIELDS.includes(name) || !/^_?[A-Za-z]|^_\d/.test(name))
        .map((name) => `a field of entity ${entity.name} would be called "${name}", which is reserved. Rename it.`),
    ),
  ];
  if (problems.length === 0) return;
  const lines = problems.map((problem) => `\n  - ${problem}`).join("");
  throw new ChainloomError("api-name-clash", `Names in the schema collide in the GraphQL API:${lines}`);
}
