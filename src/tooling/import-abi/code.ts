// The entity and the handler that store one event or call.

import type { AbiEvent, AbiFunction } from "viem";
import { ChainloomError } from "../../common/errors.js";
import { checkApiNames } from "../../project/api-names.js";
import { parseSchema } from "../../project/schema.js";
import { folded } from "../../project/spelling.js";
import { LONGEST_SQL_NAME, tableName } from "../../project/sql-names.js";
import type { Member } from "../codegen/abi-members.js";
import { block, capitalise, identifier } from "../codegen/syntax.js";
import { type DeclareJson, fieldsFor, propertyLines, type StoredField } from "./fields.js";

export interface Imported {
  member: Member<AbiEvent | AbiFunction>;
  /** The name that its entity gets, if that is free. */
  title: string;
  handler: string;
}

/** Leaves room for what tells two names apart. */
const LONGEST_TABLE = LONGEST_SQL_NAME - 10;

const LOG_FIELDS: StoredField[] = [
  { name: "id", type: "ID", value: `\`\${chainId}-\${log.blockNumber}-\${log.logIndex}\`` },
  { name: "chainId", type: "String", value: "chainId" },
  { name: "contractAddress", type: "String", value: "log.address.toLowerCase()" },
  { name: "blockNumber", type: "Int", value: "log.blockNumber", index: true },
  { name: "blockTimestamp", type: "Date", value: "new Date(Number(log.block.timestamp) * 1000)" },
  { name: "transactionHash", type: "String", value: "log.transactionHash" },
];

const CALL_FIELDS: StoredField[] = [
  { name: "id", type: "ID", value: `\`\${chainId}-\${tx.hash}\`` },
  { name: "chainId", type: "String", value: "chainId" },
  { name: "contractAddress", type: "String", value: '(tx.to ?? "").toLowerCase()' },
  { name: "blockNumber", type: "Int", value: "tx.blockNumber", index: true },
  { name: "blockTimestamp", type: "Date", value: "new Date(Number(tx.blockTimestamp) * 1000)" },
  { name: "transactionHash", type: "String", value: "tx.hash" },
  { name: "caller", type: "String", value: "tx.from.toLowerCase()" },
  { name: "succeeded", type: "Boolean", value: "(await tx.receipt()).status" },
];

export const STORABLE = `/** A contract can put a NUL character in a string, which PostgreSQL cannot store. */
function storable(text: string): string {
  return text.split("\\0").join("\\ufffd");
}
`;

/** Names every member, chosen or not, so that a later import gives each the same name. Overloads are numbered. */
export function nameMembers(contract: string, members: Member<AbiEvent | AbiFunction>[]): Imported[] {
  const words = (text: string): string =>
    text
      .split(/[^A-Za-z\d]+/)
      .map(capitalise)
      .join("");
  const used = new Set<string>();
  return members.map((member) => {
    const stem = words(`${contract} ${member.item.name} ${member.item.type === "function" ? "call" : ""}`).replace(
      /^(?=\d|$)/,
      "Contract",
    );
    let title = stem;
    for (let count = 2; used.has(title); count++) title = `${stem}${count}`;
    used.add(title);
    return { member, title, handler: `handle${title}` };
  });
}

export function handlersHeader(contract: string): string {
  return `import * as entities from "../types";\nimport type * as abi from "../types/abi-interfaces/${contract}";\n`;
}

/** Returns a function that hands out names for new types: none is in `schema`, or collides with one in the API. */
export function typeNamer(schema: string): (wanted: string, isEntity: boolean) => string {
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
    while (isEntity && tableName(stem).length > LONGEST_TABLE) stem = stem.slice(0, -1);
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

function typeLines(opening: string, fields: StoredField[]): string {
  return `${block(
    opening,
    fields.map(({ name, type, index }) => `${name}: ${type}!${index ? " @index" : ""}`),
  ).join("\n")}\n`;
}

export function storingCode(
  { member, title, handler }: Imported,
  nameType: ReturnType<typeof typeNamer>,
): { types: string; code: string } {
  const isEvent = member.item.type === "event";
  const entity = nameType(title, true);
  const jsonTypes: string[] = [];
  const declare: DeclareJson = (wanted, fields) => {
    const name = nameType(entity + wanted, false);
    jsonTypes.push(typeLines(`type ${name} @jsonField(indexed: false)`, fields));
    return name;
  };
  const [argument, type, common] = isEvent ? ["log", "Log", LOG_FIELDS] : ["tx", "Transaction", CALL_FIELDS];
  const parameters = { inputs: member.item.inputs, holder: `${argument}.params`, byPosition: !isEvent };
  const fields = [
    ...common,
    ...fieldsFor(
      parameters,
      common.map(({ name }) => name),
      declare,
    ),
  ];
  const body = [
    ...(isEvent ? [] : ["// Anyone can send the selector with input that does not fit.", "if (!tx.args) return;"]),
    `await entities.${entity}.create({`,
    ...propertyLines(fields).map((line) => `  ${line}`),
    "}).save();",
  ];
  const opening = `export async function ${handler}(${argument}: abi.${identifier(member.stem + type)}): Promise<void>`;
  return {
    types: [`"${member.signature}"\n${typeLines(`type ${entity} @entity`, fields)}`, ...jsonTypes].join("\n"),
    code: `${block(opening, body).join("\n")}\n`,
  };
}
