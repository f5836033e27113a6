// The fields that store an event's or a call's parameters, each with the code that gives its value.

import camelCase from "lodash.camelcase";
import type { AbiParameter } from "viem";
import { folded } from "../../../../project/spelling.js";
import { columnName, MAX_SQL_NAME_LENGTH, SYSTEM_COLUMNS } from "../../../../project/sql-names.js";
import { block, capitalise } from "../../../../tooling/codegen/syntax.js";
import { componentsOf, isLoggedAsHash } from "../../manifest/signatures.js";

export interface StoredField {
  name: string;
  /** In GraphQL, without the final `!`. */
  type: string;
  value: string;
  index?: boolean;
}

/** Gives each struct inside an array a `@jsonField` type, and returns that type's name. */
export type DeclareJson = (wanted: string, fields: StoredField[]) => string;

/** Taken by PostgreSQL, by the API, or by the entity's class. */
const RESERVED = [
  ...SYSTEM_COLUMNS,
  ...["nodeId", "and", "or", "not", "primaryKey", "natural", "save"],
  ...Object.getOwnPropertyNames(Object.prototype),
];
/** Leaves room for a suffix that tells two names apart. */
const MAX_COLUMN_LENGTH = MAX_SQL_NAME_LENGTH - 8;
const ARRAY = /^(.+)\[\d*\]$/;

/** Hands out field names that differ from one another in SQL and in the API too. */
function fieldNamer(taken: string[]): (wanted: string) => string {
  const used = new Set([...RESERVED, ...taken].map(folded));
  return (wanted) => {
    let stem = camelCase(wanted).replace(/^(?=\d|$)/, "arg");
    while (columnName(stem).length > MAX_COLUMN_LENGTH) stem = stem.slice(0, -1);
    let name = stem;
    for (let count = 1; used.has(folded(name)); count++) name = `${stem}Arg${count > 1 ? count : ""}`;
    used.add(folded(name));
    return name;
  };
}

interface Member {
  parameter: AbiParameter;
  name: string;
  value: string;
}

/** viem gives an object if every member has a name, and otherwise an array. */
function membersOf(parameters: readonly AbiParameter[], holder: string, byPosition = false): Member[] {
  const isObject = !byPosition && parameters.every(({ name }) => name);
  return parameters.map((parameter, at) => ({
    parameter,
    name: parameter.name || `arg${at}`,
    value: isObject ? `${holder}.${parameter.name}` : `${holder}[${at}]`,
  }));
}

/** A struct's members get a column each, so that queries can filter by them. */
function flatten({ parameter, name, value }: Member): Member[] {
  if (isLoggedAsHash(parameter)) return [{ parameter: { type: "bytes32" }, name: `${name} hash`, value }];
  if (parameter.type !== "tuple") return [{ parameter, name, value }];
  return membersOf(componentsOf(parameter), value).flatMap((member) =>
    flatten({ ...member, name: `${name} ${member.name}` }),
  );
}

interface Parameters {
  inputs: readonly AbiParameter[];
  /** The code that gives all of the values. */
  holder: string;
  byPosition: boolean;
}

export function fieldsFor(
  { inputs, holder, byPosition }: Parameters,
  taken: string[],
  declare: DeclareJson,
): StoredField[] {
  const nameField = fieldNamer(taken);
  return membersOf(inputs, holder, byPosition)
    .flatMap(flatten)
    .map(({ parameter, name: wanted, value }) => {
      const name = nameField(wanted);
      return { name, ...convert(parameter, value, { name, declare, depth: 0 }) };
    });
}

interface Place {
  name: string;
  declare: DeclareJson;
  /** How many arrays are around the value. */
  depth: number;
}

function convert(parameter: AbiParameter, value: string, place: Place): Omit<StoredField, "name"> {
  const itemType = ARRAY.exec(parameter.type)?.[1];
  if (itemType) {
    const item = place.depth === 0 ? "item" : `item${place.depth + 1}`;
    const inner = { ...place, depth: place.depth + 1 };
    let stored = convert({ ...parameter, type: itemType }, item, inner);
    // A list cannot hold a list, but it can hold an object that does.
    if (ARRAY.test(itemType)) stored = asJson([{ name: "items", ...stored }], { ...inner, name: `${place.name}List` });
    const body = stored.value.startsWith("{") ? `(${stored.value})` : stored.value;
    return { type: `[${stored.type}!]`, value: body === item ? `[...${value}]` : `${value}.map((${item}) => ${body})` };
  }
  if (parameter.type !== "tuple") return convertScalar(parameter.type, value, place.depth > 0);
  const nameField = fieldNamer([]);
  const fields = membersOf(componentsOf(parameter), value).map((member) => {
    const name = nameField(member.name);
    return { name, ...convert(member.parameter, member.value, { ...place, name: place.name + capitalise(name) }) };
  });
  return asJson(fields, place);
}

function asJson(fields: StoredField[], { name, declare }: Place): Omit<StoredField, "name"> {
  return { type: declare(capitalise(name), fields), value: block("", propertyLines(fields)).join("\n").trim() };
}

export function propertyLines(fields: StoredField[]): string[] {
  return fields.flatMap(({ name, value }) => `${name === value ? name : `${name}: ${value}`},`.split("\n"));
}

function convertScalar(type: string, value: string, isInJson: boolean): Omit<StoredField, "name"> {
  const [, unsigned, bits] = /^(u?)int(\d+)$/.exec(type) ?? [];
  if (bits) {
    if (Number(bits) + (unsigned ? 1 : 0) <= 32) return { type: "Int", value };
    // Up to 48 bits, a parameter comes as a number.
    return { type: "BigInt", value: Number(bits) <= 48 ? `BigInt(${value})` : value };
  }
  if (type === "bool") return { type: "Boolean", value };
  if (type === "address") return { type: "String", value: `${value}.toLowerCase()` };
  if (/^u?fixed/.test(type)) return { type: "String", value };
  if (type === "string") return { type: "String", value: `storable(${value})` };
  return { type: isInJson ? "String" : "Bytes", value };
}
