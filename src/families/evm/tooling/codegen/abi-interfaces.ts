// The types that handlers give their argument.

import { createNamer, quote } from "../../../../tooling/codegen/syntax.js";
import { type GeneratedContract, keyOf } from "./abi-members.js";

export function abiInterfacesFile({ name, files, events, eventVersions, functions }: GeneratedContract): string[] {
  if (events.length + functions.length === 0) return ["export {};"];
  const nameType = createNamer();
  const alias = (wanted: string, type: string): string => `export type ${nameType(wanted)} = ${type};`;
  const logs = (prefix: string): string[] =>
    [...events, ...eventVersions].map(({ stem }) =>
      alias(`${prefix}${stem}Log`, `runtime.${prefix}Log<contract.${stem}LogArgs, contract.${stem}LogParams>`),
    );
  const calls = (kind: string): string[] =>
    functions.map((member) => {
      const args = `Parameters<contract.${name}["functions"][${quote(keyOf(member))}]>`;
      return alias(`${member.stem}${kind}`, `runtime.${kind}<${args}, contract.${member.stem}TransactionParams>`);
    });
  return [
    `import type * as contract from "../contracts/${files.contract}";`,
    'import type * as runtime from "../runtime";',
    "",
    ...logs(""),
    ...logs("Light"),
    ...calls("Transaction"),
    ...calls("Trace"),
  ];
}
