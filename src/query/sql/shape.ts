// What the SQL depends on in a request's variables. Requests of one shape share a plan.

import {
  type FragmentDefinitionNode,
  type GraphQLType,
  getNamedType,
  getNullableType,
  isEnumType,
  isInputObjectType,
  isListType,
  Kind,
  type OperationDefinitionNode,
  type SelectionSetNode,
  typeFromAST,
} from "graphql";
import type { Api } from "../types.js";
import { PRESENT } from "./history.js";
import { ROOT_NODE_ID } from "./operation.js";
import type { Environment } from "./statement.js";
import { readToken } from "./tokens.js";

/** The shape of a value that is neither null nor absent. */
type Describe = (value: unknown) => string;

const exactly: Describe = (value) => JSON.stringify(value);
const presentOrPast: Describe = (value) => (value === PRESENT ? "now" : "then");

/** What a token is for, and which of its values are null. */
const tokenOutline: Describe = (value) => {
  if (value === "" || value === ROOT_NODE_ID) return value;
  return JSON.stringify(readToken(value).map((item, i) => (i === 0 || item === null ? item : 0)));
};

/** The arguments whose values matter, although their types do not say so. */
const BY_ARGUMENT = new Map<string, Describe>([
  ["first", exactly],
  ["last", exactly],
  ["chainId", exactly],
  ["blockHeight", presentOrPast],
  ["timestamp", presentOrPast],
  ["after", tokenOutline],
  ["before", tokenOutline],
  ["nodeId", tokenOutline],
]);

/** For each variable that is given to one of those arguments, how to describe it. */
function specialUses(
  operation: OperationDefinitionNode,
  fragments: Record<string, FragmentDefinitionNode>,
): Map<string, Set<Describe>> {
  const uses = new Map<string, Set<Describe>>();
  function visit(selectionSet?: SelectionSetNode): void {
    for (const node of selectionSet?.selections ?? []) {
      if (node.kind === Kind.FRAGMENT_SPREAD) continue;
      for (const { name, value } of (node.kind === Kind.FIELD && node.arguments) || []) {
        const describe = BY_ARGUMENT.get(name.value);
        if (!describe || value.kind !== Kind.VARIABLE) continue;
        uses.set(value.name.value, (uses.get(value.name.value) ?? new Set<Describe>()).add(describe));
      }
      visit(node.selectionSet);
    }
  }
  for (const { selectionSet } of [operation, ...Object.values(fragments)]) visit(selectionSet);
  return uses;
}

export function createShapeOf({ schema, layout }: Environment): Api["shapeOf"] {
  const storedEnums = new Set(layout.model.enums.map(({ name }) => name));
  const describers = new WeakMap<OperationDefinitionNode, [name: string, describe: Describe][]>();

  /** Booleans choose between forms of SQL, and the API's own enums name columns. Other values are parameters. */
  function matters(type: GraphQLType): boolean {
    const named = getNamedType(type);
    return isInputObjectType(named) || named.name === "Boolean" || (isEnumType(named) && !storedEnums.has(named.name));
  }

  function byType(wrapped: GraphQLType, value: unknown): string {
    if (value === null) return "null";
    if (!matters(wrapped)) return "?";
    const type = getNullableType(wrapped);
    if (isListType(type)) return `[${(value as unknown[]).map((item) => byType(type.ofType, item))}]`;
    if (!isInputObjectType(type)) return String(value);
    const fields = Object.entries(value as object);
    return `{${fields.map(([name, field]) => `${name}:${byType(type.getFields()[name].type, field)}`)}}`;
  }

  function describersOf(
    operation: OperationDefinitionNode,
    fragments: Record<string, FragmentDefinitionNode>,
  ): [string, Describe][] {
    const uses = specialUses(operation, fragments);
    return (operation.variableDefinitions ?? []).flatMap(({ variable, type: typeNode }) => {
      const name = variable.name.value;
      const type = typeFromAST(schema, typeNode);
      const ofType: Describe = type && matters(type) ? (value) => byType(type, value) : () => "?";
      return [...(uses.get(name) ?? [ofType])].map((describe): [string, Describe] => [name, describe]);
    });
  }

  return (operation, variables, fragments) => {
    let list = describers.get(operation);
    if (!list) {
      list = describersOf(operation, fragments);
      describers.set(operation, list);
    }
    let shape = "";
    for (const [name, describe] of list) {
      const value = Object.hasOwn(variables, name) ? variables[name] : undefined;
      shape += `${value === undefined || value === null ? value : describe(value)};`;
    }
    return shape;
  };
}
