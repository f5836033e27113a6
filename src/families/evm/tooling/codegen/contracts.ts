// The types of each contract, under the names that TypeChain gives them for ethers v5.

import type { AbiEvent, AbiFunction, AbiParameter } from "viem";
import { block, createNamer, createParameterNamer, propertyKey } from "../../../../tooling/codegen/syntax.js";
import { isLoggedAsHash } from "../../manifest/signatures.js";
import { type AbiMember, type GeneratedContract, keyOf } from "./abi-members.js";
import { AbiTypes } from "./abi-types.js";

/** ethers leaves a function out of the contract object when one of these has its name. */
const CONTRACT_MEMBERS = new Set(
  `address addListener attach callStatic connect constructor deployed deployTransaction emit estimateGas fallback filters
  functions interface listenerCount listeners off on once populateTransaction provider queryFilter removeAllListeners
  removeListener resolvedAddress signer`.split(/\s+/),
);

export function contractFile({ name, events, eventVersions, functions }: GeneratedContract): string[] {
  const types = new AbiTypes();
  const nameType = createNamer(name);
  const namedEvents = events.map((event) => ({ ...event, typeName: nameType(eventTypeName(event)) }));
  const methods = (members: AbiMember<AbiFunction>[], way: Way): string[] =>
    members.map((member) => method(types, member, way));
  const body = [
    ...namedEvents.flatMap((event) => eventTypes(types, event, event.typeName)),
    ...eventVersions.flatMap((event) => eventTypes(types, event, nameType(`${event.stem}Event`))),
    ...functions.map(({ stem, item }) => `export type ${stem}TransactionParams = ${transactionParams(types, item)};`),
    "",
    `export type ${name}Interface = common.Interface;`,
    "",
    ...block(`export interface ${name} extends common.TypedContract`, [
      ...methods(
        functions.filter((member) => !CONTRACT_MEMBERS.has(keyOf(member))),
        "direct",
      ),
      ...block("functions:", methods(functions, "functions"), "};"),
      ...block("callStatic:", methods(functions, "callStatic"), "};"),
      ...block(
        "filters:",
        namedEvents.flatMap((event) => filters(types, event, event.typeName)),
        "};",
      ),
    ]),
  ];
  return ['import type * as common from "./common";', "", ...types.declarations(), "", ...body];
}

function eventTypeName({ item, overloaded }: AbiMember<AbiEvent>): string {
  const types = item.inputs.map((input) => input.type.replace(/\[\d*\]$/, "_array"));
  return overloaded ? `${item.name}_${types.join("_")}_Event` : `${item.name}Event`;
}

function eventTypes(types: AbiTypes, { item, stem }: AbiMember<AbiEvent>, typeName: string): string[] {
  const named = item.inputs.map((input, position) => ({ ...input, name: input.name || `arg${position}` }));
  const logged = item.inputs.map((input) => (isLoggedAsHash(input) ? { name: input.name, type: "bytes32" } : input));
  return [
    `export interface ${typeName}Object ${types.byName(named, "output")}`,
    `export type ${typeName} = common.TypedEvent<${types.byPosition(item.inputs, "output")}, ${typeName}Object>;`,
    `export type ${typeName}Filter = common.TypedEventFilter<${typeName}>;`,
    `export type ${stem}LogArgs = ${typeName}["args"];`,
    `export type ${stem}LogParams = ${logged.length > 0 ? types.eventParams(logged) : "undefined"};`,
    "",
  ];
}

function transactionParams(types: AbiTypes, { inputs }: AbiFunction): string {
  return inputs.length > 0
    ? `[${parameterList(inputs, (input) => `: ${types.of(input, "params")}`).join(", ")}]`
    : "undefined";
}

function parameterList<Parameter extends AbiParameter>(
  parameters: readonly Parameter[],
  annotate: (parameter: Parameter) => string,
): string[] {
  const nameParameter = createParameterNamer();
  return parameters.map(
    (parameter, position) => nameParameter(parameter.name || `arg${position}`) + annotate(parameter),
  );
}

function filters(types: AbiTypes, { item, signature, overloaded }: AbiMember<AbiEvent>, typeName: string): string[] {
  const parameters = parameterList(item.inputs, (input) =>
    input.indexed ? `?: ${types.of(input, "input")} | null` : "?: null",
  );
  const keys = overloaded ? [signature] : [signature, item.name];
  return keys.map((key) => `${propertyKey(key)}(${parameters.join(", ")}): ${typeName}Filter;`);
}

/** How a function is reached: `token.f()`, `token.functions.f()` or `token.callStatic.f()`. */
type Way = "direct" | "functions" | "callStatic";

function method(types: AbiTypes, member: AbiMember<AbiFunction>, way: Way): string {
  const { inputs, outputs, stateMutability } = member.item;
  const reads = way === "callStatic" || stateMutability === "view" || stateMutability === "pure";
  const parameters = [
    ...parameterList(inputs, (input) => `: ${types.of(input, "input")}`),
    "overrides?: common.CallOverrides",
  ];
  const result = reads ? resultType(types, outputs, way) : "common.ContractTransaction";
  return `${propertyKey(keyOf(member))}(${parameters.join(", ")}): Promise<${result}>;`;
}

function resultType(types: AbiTypes, outputs: readonly AbiParameter[], way: Way): string {
  const [first] = outputs;
  if (way === "functions" || outputs.length > 1) return types.together(outputs, "output");
  return first ? types.of(first, "output") : "void";
}
