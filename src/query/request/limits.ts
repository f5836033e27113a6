// Refuses a request that is too large, in time that grows no faster than its text.

import {
  type ArgumentNode,
  type DocumentNode,
  type FieldNode,
  type FragmentDefinitionNode,
  Kind,
  Lexer,
  type OperationDefinitionNode,
  parse,
  type SelectionSetNode,
  Source,
  TokenKind,
  type ValueNode,
} from "graphql";
import { overLimit, requestError } from "../errors.js";
import { LIMITS, type Limits } from "../settings.js";

const OPENING = [TokenKind.BRACE_L, TokenKind.BRACKET_L, TokenKind.PAREN_L];
const CLOSING = [TokenKind.BRACE_R, TokenKind.BRACKET_R, TokenKind.PAREN_R];
/** Finding an error's line reads the text from its start, and an error may point at every token. */
const MAX_LINES_TIMES_TOKENS = 2_000_000;
/**
 * Introspection is exempt from depth and complexity, so that tight limits do not break GraphiQL. It is answered without
 * a pause, so it has a budget of its own, of which the query that tools send takes two thirds.
 */
const INTROSPECTION_BUDGET = 500;
/** These introspection fields go through the members of every type. */
const MEMBER_LISTS = ["fields", "inputFields", "enumValues", "interfaces", "possibleTypes"];
const HEAVY_FIELD = 20;
/** Validation compares each pair of fields that have one name in one place. This many comparisons for each field allowed. */
const COMPARISONS_PER_FIELD = 20;

export interface Size {
  fields: number;
  aliases: number;
  introspection: number;
}

/** Where a field stands: in data, in the introspection of one type or of all, or among the members of all. */
type Realm = "data" | "__type" | "__schema" | "members";

export function checkIntrospection(spent: number): void {
  if (spent <= INTROSPECTION_BUDGET) return;
  throw requestError("The request introspects too much. Ask for the schema once.", "LIMIT_EXCEEDED", 400);
}

function realmOf({ name }: FieldNode, outer: Realm): Realm {
  if (name.value === "__schema" || name.value === "__type") return name.value;
  return outer === "__schema" && MEMBER_LISTS.includes(name.value) ? "members" : outer;
}

function introspectionCost({ name, alias }: FieldNode, outer: Realm): number {
  const isList = MEMBER_LISTS.includes(name.value);
  if (outer === "members" && isList) return HEAVY_FIELD * 10;
  return outer !== "data" && outer !== "__type" && (alias || isList) ? HEAVY_FIELD : 1;
}

export function parseWithinLimits(text: string, limits: Limits): DocumentNode {
  const source = new Source(text);
  const lexer = new Lexer(source);
  let tokens = 0;
  let nesting = 0;
  for (let { kind } = lexer.advance(); kind !== TokenKind.EOF; { kind } = lexer.advance()) {
    if (++tokens > limits.maxTokens) throw overLimit("maxTokens", limits);
    if (OPENING.includes(kind) && ++nesting > limits.maxNesting) throw overLimit("maxNesting", limits);
    if (CLOSING.includes(kind)) nesting--;
  }
  return parse(source, { noLocation: lexer.token.line * tokens > MAX_LINES_TIMES_TOKENS });
}

export function checkNesting(value: unknown, limits: Limits, level = 0): void {
  if (typeof value !== "object" || value === null) return;
  if (level > limits.maxNesting) throw overLimit("maxNesting", limits);
  for (const item of Object.values(value)) checkNesting(item, limits, level + 1);
}

function sizeOf(value: ValueNode): number {
  if (value.kind === Kind.LIST) return value.values.reduce((sum, item) => sum + sizeOf(item), 1);
  if (value.kind === Kind.OBJECT) return value.fields.reduce((sum, field) => sum + sizeOf(field.value), 1);
  return value.kind === Kind.STRING ? 1 + (value.value.length >> 8) : 1;
}

function costToCompare(given: readonly ArgumentNode[] = []): number {
  return given.reduce((sum, { value }) => sum + 10 * sizeOf(value), 1);
}

/** Each operation's size, with its fragments expanded. The fragments must be free of cycles. */
export function measure(
  document: DocumentNode,
  fragments: Record<string, FragmentDefinitionNode>,
  limits: Limits,
): Map<OperationDefinitionNode, Size> {
  const mostWork = Math.max(limits.maxComplexity, LIMITS.maxComplexity.default) * COMPARISONS_PER_FIELD;
  let work = 0;
  let count: Size = { fields: 0, aliases: 0, introspection: 0 };

  function spend(amount: number): void {
    work += amount;
    if (work <= mostWork) return;
    const message = `The document repeats fields or fragments too often (${LIMITS.maxComplexity.flag}).`;
    throw requestError(message, "LIMIT_EXCEEDED", 400);
  }

  /** Gathers the fields of one place by their names in the response, as execution does. */
  function collect(set: SelectionSetNode, groups: Map<string, FieldNode[]>, spread: Set<string>, level: number): void {
    if (level > limits.maxNesting) throw overLimit("maxNesting", limits);
    for (const selection of set.selections) {
      spend(1);
      if (selection.kind === Kind.FIELD) {
        const key = (selection.alias ?? selection.name).value;
        const group = groups.get(key) ?? [];
        if (group.length > 0) spend(group.length * level * costToCompare(selection.arguments));
        group.push(selection);
        groups.set(key, group);
      } else if (selection.kind === Kind.INLINE_FRAGMENT) {
        collect(selection.selectionSet, groups, spread, level + 1);
      } else if (!spread.has(selection.name.value)) {
        spend(spread.size);
        spread.add(selection.name.value);
        collect(fragments[selection.name.value].selectionSet, groups, spread, level + 1);
      }
    }
  }

  function walk(sets: SelectionSetNode[], depth: number, outer: Realm): void {
    const groups = new Map<string, FieldNode[]>();
    const spread = new Set<string>();
    for (const set of sets) collect(set, groups, spread, 1);
    for (const group of groups.values()) {
      const [field] = group;
      const realm = realmOf(field, outer);
      if (field.alias && ++count.aliases > limits.maxAliases) throw overLimit("maxAliases", limits);
      if (realm !== "data") {
        count.introspection += introspectionCost(field, outer);
        checkIntrospection(count.introspection);
      } else if (depth > limits.maxDepth) throw overLimit("maxDepth", limits);
      else if (++count.fields > limits.maxComplexity) throw overLimit("maxComplexity", limits);
      const below = group.flatMap(({ selectionSet }) => selectionSet ?? []);
      if (below.length > 0) walk(below, depth + 1, realm);
    }
  }

  const sizes = new Map<OperationDefinitionNode, Size>();
  for (const definition of document.definitions) {
    if (definition.kind !== Kind.OPERATION_DEFINITION) continue;
    count = { fields: 0, aliases: 0, introspection: 0 };
    walk([definition.selectionSet], 0, "data");
    sizes.set(definition, count);
  }
  return sizes;
}
