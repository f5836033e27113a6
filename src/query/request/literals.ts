// Some clients paste values into their queries, so that no text comes twice. Such texts share an outline, and the
// literals that differ between them become variables of one document, which is parsed, validated and planned once.

import {
  type ASTNode,
  type GraphQLInputType,
  type GraphQLSchema,
  getNamedType,
  isLeafType,
  Kind,
  parseType,
  TypeInfo,
  type ValueNode,
  type VariableDefinitionNode,
  type VariableNode,
  valueFromAST,
  visit,
  visitWithTypeInfo,
} from "graphql";
import type { Variables } from "../types.js";
import { type CheckedDocument, describeDocument } from "./document.js";

export interface Outline {
  /** Equal for texts that differ only in the values of literals, and that repeat the same ones. */
  key: string;
  /** As written, in order. */
  literals: string[];
}

/** A valid document with some of its literals turned into variables. */
export interface Template {
  original: CheckedDocument;
  literals: string[];
  /** By the literal's position. */
  lifted: Map<number, { name: string; type: GraphQLInputType }>;
  document: CheckedDocument;
}

const VARIABLE_PREFIX = "__literal";
/** Outlining comes before the limits are checked. */
const MAX_TEXT_LENGTH = 50_000;
/** A comment, a string, or a number that is not part of a name. */
const TOKEN = /#[^\n\r]*|"[^"\n\r]*"|(?<![\w.-])-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\w.])/g;
/** With these, two literals can be written differently and still be equal, or a string may not be what it seems. */
const UNUSUAL = /[\\\0\ud800-\udfff]|"""|__literal/;

export function outlineOf(text: string): Outline | undefined {
  if (text.length > MAX_TEXT_LENGTH || UNUSUAL.test(text)) return undefined;
  const literals: string[] = [];
  const firstPlaces = new Map<string, number>();
  const key = text.replace(TOKEN, (token) => {
    if (token[0] === "#") return token;
    // Two fields of one name are valid only while their arguments are equal.
    const firstPlace = firstPlaces.get(token) ?? literals.length;
    firstPlaces.set(token, firstPlace);
    literals.push(token);
    return `\0${nodeOf(token).kind[0]}${firstPlace}\0`;
  });
  return literals.length > 0 ? { key, literals } : undefined;
}

function nodeOf(literal: string): ValueNode {
  if (literal[0] === '"') return { kind: Kind.STRING, value: literal.slice(1, -1) };
  return { kind: /[.eE]/.test(literal) ? Kind.FLOAT : Kind.INT, value: literal };
}

export function newTemplate(original: CheckedDocument, { literals }: Outline): Template {
  return { original, literals, lifted: new Map(), document: original };
}

export function fits({ literals, lifted }: Template, outline: Outline): boolean {
  return outline.literals.every((literal, position) => literal === literals[position] || lifted.has(position));
}

/**
 * Also lifts the literals in which `outline` differs. Those that never do stay in the SQL, where the planner sees them.
 * Undefined if one stands where no variable can: in a default value, or inside a JSON value.
 */
export function widen(template: Template, outline: Outline, schema: GraphQLSchema): Template | undefined {
  const types = new TypeInfo(schema);
  const lifted: Template["lifted"] = new Map();
  const definitions: VariableDefinitionNode[] = [];
  let position = -1;
  let fixedBy: ASTNode | undefined;

  function lift(): VariableNode | undefined {
    position++;
    const type = types.getInputType();
    const varies = template.lifted.has(position) || template.literals[position] !== outline.literals[position];
    if (!varies || fixedBy || !type) return undefined;
    const name = VARIABLE_PREFIX + position;
    const variable: VariableNode = { kind: Kind.VARIABLE, name: { kind: Kind.NAME, value: name } };
    lifted.set(position, { name, type });
    definitions.push({ kind: Kind.VARIABLE_DEFINITION, variable, type: parseType(String(type), { noLocation: true }) });
    return variable;
  }

  function isJson(node: ASTNode): boolean {
    if (node.kind === Kind.OBJECT) return isLeafType(getNamedType(types.getInputType()));
    // Within a list, the type is that of its items, if it has any.
    return node.kind === Kind.LIST && !String(types.getParentInputType()).startsWith("[");
  }

  const body = visit(
    template.original.ast,
    visitWithTypeInfo(types, {
      enter(node) {
        if (node.kind === Kind.VARIABLE_DEFINITION || isJson(node)) fixedBy ??= node;
      },
      leave(node) {
        if (node === fixedBy) fixedBy = undefined;
        return node.kind === Kind.STRING || node.kind === Kind.INT || node.kind === Kind.FLOAT ? lift() : undefined;
      },
    }),
  );
  const ast = visit(body, {
    OperationDefinition: {
      leave: (node) => ({ ...node, variableDefinitions: [...(node.variableDefinitions ?? []), ...definitions] }),
    },
  });
  const sizes = template.original.operations.map(({ size }) => size);
  const widened = { ...template, lifted, document: describeDocument(ast, sizes) };
  return position + 1 === outline.literals.length && fits(widened, outline) ? widened : undefined;
}

/** Coerced as literals, whose rules are stricter than those of variables. Undefined if one is not valid. */
export function liftedValues({ lifted }: Template, { literals }: Outline): Variables | undefined {
  const values: Variables = {};
  for (const [position, { name, type }] of lifted) {
    values[name] = valueFromAST(nodeOf(literals[position]), type);
    if (values[name] === undefined) return undefined;
  }
  return values;
}
