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

type Read = (variables: Variables) => unknown;

export interface Input {
  /** For messages: `filter.memo.equalTo`. */
  label: string;
  /** Only what `shape.ts` takes into account may decide the SQL. The rest must go through `read`. */
  value: unknown;
  /** A plan keeps it, so it must not hold on to the variables of the request that made the plan. */
  read: Read;
  type: GraphQLInputType;
  /** Absent inside a variable. */
  node?: ValueNode;
}

function hasVariables(node: ValueNode): boolean {
  if (node.kind === Kind.LIST) return node.values.some(hasVariables);
  if (node.kind === Kind.OBJECT) return node.fields.some(({ value }) => hasVariables(value));
  return node.kind === Kind.VARIABLE;
}

function constantReader(value: unknown): Read {
  return () => value;
}

function nodeReader(node: ValueNode, type: GraphQLInputType): Read {
  if (node.kind !== Kind.VARIABLE) return (variables) => valueFromAST(node, type, variables);
  const name = node.name.value;
  return (variables) => variables[name];
}

function partReader(read: Read, key: string | number): Read {
  return (variables) => (read(variables) as Record<string, unknown>)[key];
}

/** `value` is what `node` was coerced to. Without a node, it is a constant. */
export function writtenInput(label: string, value: unknown, type: GraphQLInputType, node?: ValueNode): Input {
  const read = node && hasVariables(node) ? nodeReader(node, type) : constantReader(value);
  return { label, value, type, read, node: node?.kind === Kind.VARIABLE ? undefined : node };
}

function partOf(whole: Input, key: string | number, type: GraphQLInputType, node: ValueNode | undefined): Input {
  const label = `${whole.label}.${key}`;
  const value = (whole.value as Record<string, unknown>)[key];
  return node ? writtenInput(label, value, type, node) : { label, value, type, read: partReader(whole.read, key) };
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
