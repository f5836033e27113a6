// Answers a root field of the project's own SQL by running it on PostGraphile's schema.

import { execute, isSafeError } from "grafast";
import {
  type ArgumentNode,
  type DocumentNode,
  type ExecutionResult,
  type FieldNode,
  GraphQLError,
  type GraphQLFieldResolver,
  type GraphQLSchema,
  getNamedType,
  getOperationAST,
  isInputObjectType,
  Kind,
  parse,
  print,
  responsePathAsArray,
  separateOperations,
  TypeInfo,
  ValuesOfCorrectTypeRule,
  validate,
  valueFromASTUntyped,
  visit,
  visitWithTypeInfo,
} from "graphql";
import { requestError } from "../errors.js";
import { textCache } from "../request/documents.js";
import type { ResolverContext } from "../request/engine.js";
import type { QuerySettings } from "../settings.js";
import { fieldsOf, type Input, itemsOf, writtenInput } from "../sql/input.js";
import { BadInput, nullCondition } from "../sql/refusal.js";
import { type Reflection, withPgClientOf } from "./reflect.js";
import { type RootField, refuseRepeatedRow } from "./repeated-rows.js";

const PAGE_KEY = "_chainloomPage";

type Page = Record<string, { cut?: boolean }>;

/** The field alone, with the fragments that it uses. */
function isolate({ operation, fieldNodes, fragments }: RootField): DocumentNode {
  const selectionSet = { kind: Kind.SELECTION_SET, selections: fieldNodes } as const;
  const alone = { ...operation, name: undefined, directives: [], selectionSet };
  const document = separateOperations({ kind: Kind.DOCUMENT, definitions: [alone, ...Object.values(fragments)] })[""];
  const used = new Set<string>();
  visit(document, { VariableDefinition: () => false, Variable: ({ name }) => void used.add(name.value) });
  return visit(document, { VariableDefinition: ({ variable }) => (used.has(variable.name.value) ? undefined : null) });
}

/** Holds a page to the limit, as the generated lists are, and asks whether that has cut it. */
function limitPage(
  field: FieldNode,
  variables: Record<string, unknown>,
  { queryLimit, unsafe }: QuerySettings,
): FieldNode {
  const given = field.arguments ?? [];
  const sizeOf = (argument: ArgumentNode): unknown => valueFromASTUntyped(argument.value, variables) ?? undefined;
  const sizes = given.filter((argument) => ["first", "last"].includes(argument.name.value));
  const chosen = sizes.filter((argument) => sizeOf(argument) !== undefined);
  if (chosen.length > 1) throw requestError("Give first or last, not both.", "BAD_USER_INPUT");
  if (chosen.length === 0 ? unsafe : Number(sizeOf(chosen[0])) <= queryLimit) return field;

  const end = chosen[0]?.name.value ?? "first";
  const more = end === "first" ? "hasNextPage" : "hasPreviousPage";
  const addition = parse(`{ page(${end}: ${queryLimit}) { ${PAGE_KEY}: pageInfo { cut: ${more} } } }`);
  const limited = getOperationAST(addition)?.selectionSet.selections[0] as Required<FieldNode>;
  return {
    ...field,
    arguments: [...given.filter((argument) => !sizes.includes(argument)), ...limited.arguments],
    selectionSet: {
      kind: Kind.SELECTION_SET,
      selections: [...(field.selectionSet?.selections ?? []), ...limited.selectionSet.selections],
    },
  };
}

/** As for entities, a filter holds no null, except inside a JSON value or a list that is an operand. */
function refuseNulls(input: Input): void {
  if (input.value === null) throw nullCondition(input.label);
  if (!isInputObjectType(getNamedType(input.type))) return;
  const parts = Array.isArray(input.value) ? itemsOf(input) : fieldsOf(input).map(([, part]) => part);
  parts.forEach(refuseNulls);
}

/** PostGraphile does not look at a literal that its scalar refuses, and would leave that condition out. */
function parseChecked(schema: GraphQLSchema, text: string): DocumentNode {
  const document = parse(text);
  const [error] = validate(schema, document, [ValuesOfCorrectTypeRule]);
  if (error) throw new BadInput(error.message);
  return document;
}

function failureOf({ message, originalError, extensions }: GraphQLError): unknown {
  const isForClient = !originalError || originalError instanceof GraphQLError || isSafeError(originalError);
  return isForClient ? new GraphQLError(message, { extensions }) : originalError;
}

export function createDelegate(
  { schema, preset }: Reflection,
  settings: QuerySettings,
): GraphQLFieldResolver<unknown, ResolverContext> {
  // PostGraphile keeps its plans by the identity of the document.
  const documents = textCache<DocumentNode>();

  async function run(field: RootField, context: ResolverContext): Promise<Page | undefined> {
    const { variableValues } = field;
    const types = new TypeInfo(schema);
    const isPage = (): boolean => String(types.getType()).replace("!", "").endsWith("Connection");
    const limitPages = visitWithTypeInfo(types, {
      Field: { leave: (node) => (isPage() ? limitPage(node, variableValues, settings) : undefined) },
    });
    const text = print(visit(isolate(field), limitPages));
    const document = documents.get(text) ?? parseChecked(schema, text);
    documents.set(text, document);

    const withPgClient = withPgClientOf(({ text, values = [] }) => context.runRows(text, values));
    const args = { schema, document, variableValues, contextValue: { withPgClient }, resolvedPreset: preset };
    const { data, errors } = (await execute(args)) as ExecutionResult<Record<string, Page>>;
    if (errors) throw failureOf(errors[0]);
    return Object.values(data ?? {})[0];
  }

  return async (_source, { filter, after, before }, context, info) => {
    const declared = info.parentType.getFields()[info.fieldName].args.find(({ name }) => name === "filter");
    // A function may have an argument of that name, in which a null is a value.
    if (declared && filter && String(declared.type).endsWith("Filter"))
      refuseNulls(writtenInput("filter", filter, declared.type));
    const value = await run(info, context);
    for (const cursor of [after, before]) await refuseRepeatedRow(info, cursor, (probe) => run(probe, context));
    if (value?.[PAGE_KEY]?.cut) context.cutPages.push(responsePathAsArray(info.path).map(String));
    return value;
  };
}
