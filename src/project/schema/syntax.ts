// The syntax tree of `schema.graphql`: its definitions, their directives, and errors that point into it.

import type {
  ASTNode,
  ConstDirectiveNode,
  DefinitionNode,
  EnumTypeDefinitionNode,
  GraphQLError,
  NameNode,
  ObjectTypeDefinitionNode,
} from "graphql";
import { parse } from "graphql/language/parser.js";
import { Source } from "graphql/language/source.js";
import { valueFromASTUntyped } from "graphql/utilities/valueFromASTUntyped.js";
import { ChainloomError, messageOf } from "../../common/errors.js";
import { choices } from "../spelling.js";
import { placeInText, shownPath } from "../text-file.js";

export function refuse({ loc }: ASTNode, problem: string): never {
  const place = loc ? placeInText(loc.source.name, loc.source.body, loc.start) : "The schema";
  throw new ChainloomError("bad-schema", `${place}: ${problem}`);
}

/** Refuses the second of two nodes that have the same key. */
export function refuseRepeats<Node extends { name: NameNode }>(
  nodes: readonly Node[],
  keyOf: (node: Node) => string,
  problem: (first: string, second: string, key: string) => string,
): void {
  const seen = new Map<string, Node>();
  for (const node of nodes) {
    const key = keyOf(node);
    const first = seen.get(key);
    if (first) refuse(node.name, problem(first.name.value, node.name.value, key));
    seen.set(key, node);
  }
}

/** Refuses a name that is declared twice, or that GraphQL keeps for itself. */
export function checkNames(nodes: readonly { name: NameNode }[]): void {
  for (const { name } of nodes) {
    if (name.value.startsWith("__")) {
      refuse(name, `"${name.value}" begins with two underscores, as GraphQL's own names do. Rename it.`);
    }
  }
  refuseRepeats(
    nodes,
    ({ name }) => name.value,
    (name) => `"${name}" is declared twice. Remove or rename one of them.`,
  );
}

export interface SchemaDefinitions {
  objects: ObjectTypeDefinitionNode[];
  enums: EnumTypeDefinitionNode[];
  /** Directives that the schema declares for other tools. They have no effect here. */
  foreignDirectives: Set<string>;
}

export function readDefinitions(text: string, file: string): SchemaDefinitions {
  const nodes = parseDefinitions(text, file);
  const types = new Map<string, ObjectTypeDefinitionNode | EnumTypeDefinitionNode>();
  const foreignDirectives = new Set<string>();
  const declared = nodes.filter((node) => node.kind === "ObjectTypeDefinition" || node.kind === "EnumTypeDefinition");
  checkNames(declared);
  for (const node of declared) types.set(node.name.value, node);
  for (const node of nodes) {
    if (node.kind === "DirectiveDefinition") foreignDirectives.add(node.name.value);
    if (node.kind === "OperationDefinition" || node.kind === "FragmentDefinition") {
      refuse(node, "A schema holds types, not queries. Move this to a file under graphql/.");
    }
    if (node.kind !== "ObjectTypeExtension" && node.kind !== "EnumTypeExtension") continue;
    const base = types.get(node.name.value);
    if (base?.kind === "ObjectTypeDefinition" && node.kind === "ObjectTypeExtension") {
      const fields = joined(base.fields, node.fields);
      types.set(node.name.value, { ...base, fields, directives: joined(base.directives, node.directives) });
    } else if (base?.kind === "EnumTypeDefinition" && node.kind === "EnumTypeExtension") {
      types.set(node.name.value, { ...base, values: joined(base.values, node.values) });
    } else refuse(node.name, `There is no "${node.name.value}" to extend. Declare it, or remove "extend".`);
  }
  return {
    objects: [...types.values()].filter((node) => node.kind === "ObjectTypeDefinition"),
    enums: [...types.values()].filter((node) => node.kind === "EnumTypeDefinition"),
    foreignDirectives,
  };
}

function joined<Item>(first: readonly Item[] = [], second: readonly Item[] = []): Item[] {
  return [...first, ...second];
}

function parseDefinitions(text: string, file: string): readonly DefinitionNode[] {
  try {
    return parse(new Source(text, file)).definitions;
  } catch (error) {
    // A file that is empty, or all comments, is reported as having no entity.
    if (text.replace(/#.*/g, "").trim() === "") return [];
    const offset = (error as GraphQLError).positions?.[0];
    const problem =
      offset === undefined
        ? `${shownPath(file)}: The schema is nested too deeply to be read.`
        : `${placeInText(file, text, offset)}: ${messageOf(error)} An entity is written: type Name @entity { id: ID! }`;
    throw new ChainloomError("bad-schema", problem);
  }
}

interface Directives {
  entity: { immutable?: boolean; timeseries?: boolean };
  jsonField: { indexed?: boolean };
  compositeIndexes: { fields: string[][] };
  fullText: { fields: string[]; language?: string };
  index: { unique?: boolean };
  derivedFrom: { field: string };
  dbType: { type: string };
  deprecated: { reason?: string };
}

export type FoundDirectives = { [Name in keyof Directives]?: Directives[Name] & { node: ConstDirectiveNode } };

interface ArgumentRule {
  type: "string" | "boolean";
  /** How many lists are around the type. */
  depth?: number;
  required?: boolean;
}

const RULES: Record<keyof Directives, { example: string; arguments: Record<string, ArgumentRule> }> = {
  entity: { example: "@entity", arguments: { immutable: { type: "boolean" }, timeseries: { type: "boolean" } } },
  jsonField: { example: "@jsonField(indexed: false)", arguments: { indexed: { type: "boolean" } } },
  compositeIndexes: {
    example: '@compositeIndexes(fields: [["owner", "token"]])',
    arguments: { fields: { type: "string", depth: 2, required: true } },
  },
  fullText: {
    example: '@fullText(fields: ["title"], language: "english")',
    arguments: { fields: { type: "string", depth: 1, required: true }, language: { type: "string" } },
  },
  index: { example: "@index(unique: true)", arguments: { unique: { type: "boolean" } } },
  derivedFrom: { example: '@derivedFrom(field: "owner")', arguments: { field: { type: "string", required: true } } },
  dbType: { example: '@dbType(type: "BigInt")', arguments: { type: { type: "string", required: true } } },
  deprecated: { example: '@deprecated(reason: "Use total.")', arguments: { reason: { type: "string" } } },
};

/** The directives on a type or a field, with their arguments checked. */
export function readDirectives(
  { directives = [] }: { directives?: readonly ConstDirectiveNode[] },
  allowed: (keyof Directives)[],
  { foreignDirectives }: SchemaDefinitions,
): FoundDirectives {
  const found: Record<string, object> = {};
  for (const node of directives) {
    const written = node.name.value;
    const name = allowed.find((candidate) => candidate === written);
    if (!name && foreignDirectives.has(written) && !Object.hasOwn(RULES, written)) continue;
    if (!name) refuse(node, `The directive @${written} cannot be used here. ${choices(written, allowed)}`);
    if (found[name]) refuse(node, `@${name} is given twice. Keep one.`);
    found[name] = { ...readArguments(node, name), node };
  }
  return found;
}

function readArguments(node: ConstDirectiveNode, directive: keyof Directives): Record<string, unknown> {
  const rules = RULES[directive].arguments;
  const fix = `Write it like this: ${RULES[directive].example}`;
  const values: Record<string, unknown> = {};
  for (const argument of node.arguments ?? []) {
    const name = argument.name.value;
    if (!Object.hasOwn(rules, name)) refuse(argument, `@${directive} has no argument "${name}". ${fix}`);
    // As in GraphQL, one value stands for a list of one.
    const read = (value: unknown, depth: number): unknown => {
      if (depth > 0) return (Array.isArray(value) ? value : [value]).map((item) => read(item, depth - 1));
      if (typeof value !== rules[name].type) refuse(argument.value, `"${name}" has a value of the wrong type. ${fix}`);
      return value;
    };
    if (argument.value.kind !== "NullValue")
      values[name] = read(valueFromASTUntyped(argument.value), rules[name].depth ?? 0);
  }
  for (const [name, { required }] of Object.entries(rules)) {
    if (required && values[name] === undefined) refuse(node, `@${directive} needs "${name}". ${fix}`);
  }
  return values;
}
