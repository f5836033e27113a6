import {
  type DocumentNode,
  ExecutableDefinitionsRule,
  type FragmentDefinitionNode,
  GraphQLError,
  type GraphQLSchema,
  Kind,
  KnownFragmentNamesRule,
  NoFragmentCyclesRule,
  NoUnusedFragmentsRule,
  type OperationDefinitionNode,
  specifiedRules,
  UniqueFragmentNamesRule,
  type ValidationRule,
  validate,
} from "graphql";
import { requestError } from "../errors.js";
import type { Limits } from "../settings.js";
import { measure, parseWithinLimits, type Size } from "./limits.js";

/** Parsed, within the limits, and valid. */
export interface CheckedDocument {
  /** Never used twice, so that plans can be kept under it. */
  id: number;
  ast: DocumentNode;
  fragments: Record<string, FragmentDefinitionNode>;
  operations: CheckedOperation[];
}

export interface CheckedOperation {
  node: OperationDefinitionNode;
  size: Size;
}

/** The request cannot be run at all. */
export class InvalidRequest extends Error {
  constructor(
    readonly errors: readonly GraphQLError[],
    readonly code: string,
  ) {
    super(errors[0].message);
  }
}

export const MAX_ERRORS = 10;

/** Cheap, and once they pass, measuring the operations covers the whole document. */
const FIRST_RULES = [
  ExecutableDefinitionsRule,
  UniqueFragmentNamesRule,
  KnownFragmentNamesRule,
  NoFragmentCyclesRule,
  NoUnusedFragmentsRule,
];
const OTHER_RULES = specifiedRules.filter((rule) => !(FIRST_RULES as ValidationRule[]).includes(rule));

let documentCount = 0;

function fragmentsOf({ definitions }: DocumentNode): Record<string, FragmentDefinitionNode> {
  const fragments: Record<string, FragmentDefinitionNode> = Object.create(null);
  for (const node of definitions) if (node.kind === Kind.FRAGMENT_DEFINITION) fragments[node.name.value] = node;
  return fragments;
}

/** Takes a syntax tree that is known to be valid, and the size of each of its operations. */
export function describeDocument(ast: DocumentNode, sizes: Size[]): CheckedDocument {
  const nodes = ast.definitions.filter((node) => node.kind === Kind.OPERATION_DEFINITION);
  const operations = nodes.map((node, index) => ({ node, size: sizes[index] }));
  return { id: ++documentCount, ast, fragments: fragmentsOf(ast), operations };
}

export function parseRequest(text: string, limits: Limits): DocumentNode {
  try {
    return parseWithinLimits(text, limits);
  } catch (error) {
    throw error instanceof GraphQLError && !error.extensions.code
      ? new InvalidRequest([error], "GRAPHQL_PARSE_FAILED")
      : error;
  }
}

export function checkDocument(text: string, schema: GraphQLSchema, limits: Limits): CheckedDocument {
  const ast = parseRequest(text, limits);
  function check(rules: readonly ValidationRule[]): void {
    const errors = validate(schema, ast, rules, { maxErrors: MAX_ERRORS });
    if (errors.length > 0) throw new InvalidRequest(errors, "GRAPHQL_VALIDATION_FAILED");
  }
  check(FIRST_RULES);
  const sizes = measure(ast, fragmentsOf(ast), limits);
  for (const { operation } of sizes.keys()) {
    if (!schema.getRootType(operation))
      throw requestError(`This API has no ${operation}s.`, "GRAPHQL_VALIDATION_FAILED", 400);
  }
  check(OTHER_RULES);
  return describeDocument(ast, [...sizes.values()]);
}

export function chooseOperation({ operations }: CheckedDocument, name: string | null | undefined): CheckedOperation {
  if (!name && operations.length === 1) return operations[0];
  const operation = operations.find(({ node }) => name && node.name?.value === name);
  if (operation) return operation;
  const message = name
    ? `Unknown operation named "${name}".`
    : "The document has several operations: give operationName.";
  throw requestError(message, "OPERATION_RESOLUTION_FAILURE", 400);
}
