// Reads what a query selects, with fragments spread and @skip and @include applied.

import {
  assertObjectType,
  type FieldNode,
  type GraphQLField,
  GraphQLIncludeDirective,
  type GraphQLObjectType,
  GraphQLSkipDirective,
  getArgumentValues,
  getDirectiveValues,
  getNamedType,
  Kind,
  type NamedTypeNode,
  type SelectionNode,
  type SelectionSetNode,
} from "graphql";
import { type Input, writtenInput } from "./input.js";
import type { Statement } from "./statement.js";

/** One key of the response, with all the nodes that ask for it. */
export interface Selected {
  key: string;
  name: string;
  nodes: readonly FieldNode[];
  parent: GraphQLObjectType;
}

/** An argument that is null or was not given is absent. */
export type Arguments = Partial<Record<string, Input>>;

function isIncluded({ request }: Statement, node: SelectionNode): boolean {
  if (!node.directives?.length) return true;
  return (
    getDirectiveValues(GraphQLSkipDirective, node, request.variables)?.if !== true &&
    getDirectiveValues(GraphQLIncludeDirective, node, request.variables)?.if !== false
  );
}

export function collect(
  statement: Statement,
  parent: GraphQLObjectType,
  owners: readonly { selectionSet?: SelectionSetNode }[],
): Selected[] {
  const fields = new Map<string, Selected & { nodes: FieldNode[] }>();
  const spread = new Set<string>();
  const applies = (condition?: NamedTypeNode): boolean =>
    !condition || [parent, ...parent.getInterfaces()].some(({ name }) => name === condition.name.value);

  function visit(selectionSet?: SelectionSetNode): void {
    for (const node of selectionSet?.selections ?? []) {
      statement.countPart();
      if (!isIncluded(statement, node)) continue;
      if (node.kind === Kind.FIELD) {
        const key = (node.alias ?? node.name).value;
        const known = fields.get(key);
        if (known) known.nodes.push(node);
        else fields.set(key, { key, name: node.name.value, nodes: [node], parent });
      } else if (node.kind === Kind.INLINE_FRAGMENT) {
        if (applies(node.typeCondition)) visit(node.selectionSet);
      } else if (!spread.has(node.name.value)) {
        spread.add(node.name.value);
        const fragment = statement.request.fragments[node.name.value];
        if (applies(fragment.typeCondition)) visit(fragment.selectionSet);
      }
    }
  }
  for (const { selectionSet } of owners) visit(selectionSet);
  return [...fields.values()];
}

function definitionOf({ parent, name }: Selected): GraphQLField<unknown, unknown> {
  return parent.getFields()[name];
}

/** `typeName` is needed only where the field's type is an interface. */
export function subfields(statement: Statement, field: Selected, typeName?: string): Selected[] {
  const type = typeName ? statement.environment.schema.getType(typeName) : getNamedType(definitionOf(field).type);
  return collect(statement, assertObjectType(type), field.nodes);
}

/** Null means absent, except for the argument named `keepsNull`. */
export function argumentsOf({ request }: Statement, field: Selected, keepsNull?: string): Arguments {
  const definition = definitionOf(field);
  const [node] = field.nodes;
  const values = getArgumentValues(definition, node, request.variables);
  const inputs: Arguments = {};
  for (const { name, type } of definition.args) {
    const value = values[name];
    if (value === undefined || (value === null && name !== keepsNull)) continue;
    const written = node.arguments?.find((argument) => argument.name.value === name)?.value;
    const isDefault = written?.kind === Kind.VARIABLE && !Object.hasOwn(request.variables, written.name.value);
    inputs[name] = writtenInput(name, value, type, isDefault ? undefined : written);
  }
  return inputs;
}
