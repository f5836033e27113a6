// The entity and the handler that store one event or call.

import type { AbiEvent, AbiFunction } from "viem";
import { block, capitalise, identifier } from "../../../../tooling/codegen/syntax.js";
import { declarationOf } from "../../manifest/signatures.js";
import type { AbiMember } from "../codegen/abi-members.js";
import { type DeclareJson, fieldsFor, propertyLines, type StoredField } from "./fields.js";
import type { NameType } from "./type-names.js";

export interface Imported {
  member: AbiMember<AbiEvent | AbiFunction>;
  /** The name that its entity gets, if that is free. */
  title: string;
  handler: string;
}

const LOG_FIELDS: StoredField[] = [
  { name: "id", type: "ID", value: `\`\${chainId}-\${log.blockNumber}-\${log.transactionIndex}-\${log.logIndex}\`` },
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
export function nameMembers(contract: string, members: AbiMember<AbiEvent | AbiFunction>[]): Imported[] {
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

/** What a filter calls the member by. */
export function filterSignature({ item, signature, isVersion }: Imported["member"]): string {
  return isVersion && item.type === "event" ? declarationOf(item) : signature;
}

export function handlersHeader(contract: string): string {
  return `import * as entities from "../types";\nimport type * as abi from "../types/abi-interfaces/${contract}";\n`;
}

function typeLines(opening: string, fields: StoredField[]): string {
  return `${block(
    opening,
    fields.map(({ name, type, index }) => `${name}: ${type}!${index ? " @index" : ""}`),
  ).join("\n")}\n`;
}

export function storingCode({ member, title, handler }: Imported, nameType: NameType): { types: string; code: string } {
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
    types: [`"${filterSignature(member)}"\n${typeLines(`type ${entity} @entity`, fields)}`, ...jsonTypes].join("\n"),
    code: `${block(opening, body).join("\n")}\n`,
  };
}
