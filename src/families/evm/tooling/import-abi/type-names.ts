import { ChainloomError } from "../../../../common/errors.js";
import { checkApiNames } from "../../../../project/api-names.js";
import { parseSchema } from "../../../../project/schema.js";
import { folded } from "../../../../project/spelling.js";
import { MAX_SQL_NAME_LENGTH, tableName } from "../../../../project/sql-names.js";

/** Leaves room for a suffix that tells two names apart. */
const MAX_TABLE_LENGTH = MAX_SQL_NAME_LENGTH - 10;

export type NameType = (wanted: string, isEntity: boolean) => string;

/** Hands out names for new types: none is in `schema`, or collides with one in the API. */
export function typeNamer(schema: string): NameType {
  const declared = [...schema.matchAll(/^\s*(?:type|enum|interface|scalar|union|input)\s+(\w+)/gm)].map(
    ([, name]) => name,
  );
  const used = new Set(declared.map(folded));
  const entities = declared.filter((name) => !name.startsWith("_"));
  function fitsApi(name: string): boolean {
    // Only names that begin alike can collide.
    const start = (text: string): string => folded(text).slice(0, Math.min(text.length, name.length) - 3);
    const alike = entities.filter((other) => folded(name).startsWith(start(other)));
    const fits = (names: string[]): boolean =>
      isValid(names.map((entity) => `type ${entity} @entity { id: ID! n: Int }`).join("\n"));
    return fits([name]) && alike.every((other) => fits([other, name]) || !fits([other]));
  }
  return (wanted, isEntity) => {
    let stem = wanted;
    while (isEntity && tableName(stem).length > MAX_TABLE_LENGTH) stem = stem.slice(0, -1);
    let name = stem;
    for (let count = 1; used.has(folded(name)) || (isEntity && !fitsApi(name)); count++) {
      name = `${stem}${isEntity ? "Row" : "Data"}${count > 1 ? count : ""}`;
    }
    used.add(folded(name));
    if (isEntity) entities.push(name);
    return name;
  };
}

function isValid(schema: string): boolean {
  try {
    checkApiNames(parseSchema(schema, "schema.graphql"));
    return true;
  } catch (error) {
    if (error instanceof ChainloomError) return false;
    throw error;
  }
}
