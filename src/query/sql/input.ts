// An argument, or a part of one: its value in the request being compiled, and the way to find it in later requests.

import {
  type GraphQLInputType,
  getNamedType,
  getNullableType,
  isInputObjectType,
  isListType,
  Kind,
  type ValueNode,
  valueFromAST,
} from "graphql";
import type { Variables } from "../types.js";

export interface Input {
  /** For messages: `filter.memo.equalTo`. */
  label: string;
  /** Only what `shape.ts` takes into account may decide the SQL. The rest must go through `read`. */
  value: unknown;
  read(variables: Variables): unknown;
  type: GraphQLInputType;
  /** Absent inside a variable. */
  node?: ValueNode;
}

function hasVariables(node: ValueNode): boolean {
  if (node.kind === Kind.LIST) return node.values.some(hasVariables);
  if (node.kind === Kind.OBJECT) return node.fields.some(({ value }) => hasVariables(value));
  return node.kind === Kind.VARIABLE;
}

/** `value` is what `node` was coerced to, or the argument's default. */
export function writtenInput(label: string, value: unknown, type: GraphQLInputType, node?: ValueNode): Input {
  if (!node || !hasVariables(node)) return { label, value, type, node, read: () => value };
  if (node.kind !== Kind.VARIABLE) {
    return { label, value, type, node, read: (variables) => valueFromAST(node, type, variables) };
  }
  const name = node.name.value;
  return { label, value, type, read: (variables) => (Object.hasOwn(variables, name) ? variables[name] : value) };
}

function partOf(whole: Input, key: string | number, type: GraphQLInputType, node: ValueNode | undefined): Input {
  const label = `${whole.label}.${key}`;
  const pick = (container: unknown): unknown => (container as Record<string, unknown>)[key];
  if (node) return writtenInput(label, pick(whole.value), type, node);
  return { label, type, value: pick(whole.value), read: (variables) => pick(whole.read(variables)) };
}

/** The fields that were given, in the schema's order. */
export function fieldsOf(input: Input): [string, Input][] {
  const type = getNamedType(input.type);
  if (!isInputObjectType(type)) return [];
  const written = input.node?.kind === Kind.OBJECT ? input.node.fields : [];
  return Object.keys(input.value ?? {}).map((key) => {
    const node = written.find(({ name }) => name.value === key)?.value;
    return [key, partOf(input, key, type.getFields()[key].type, node)];
  });
}

export function itemsOf(input: Input): Input[] {
  const type = getNullableType(input.type);
  const { node, value } = input;
  if (!isListType(type) || !Array.isArray(value)) return [];
  // One value may be written in place of a list.
  return value.map((_, i) => partOf(input, i, type.ofType, node?.kind === Kind.LIST ? node.values[i] : node));
}

/** The names in a list of enum values. */
export function namesOf(input: Input | undefined): string[] {
  return Array.isArray(input?.value) ? input.value.filter((name) => name !== null) : [];
}
