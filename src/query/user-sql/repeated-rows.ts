// Rows of a view that are equal in every column have one cursor. Going on from it could skip some, so that is refused.

import { type FieldNode, type GraphQLResolveInfo, getOperationAST, type OperationDefinitionNode, parse } from "graphql";
import { BadInput } from "../sql/refusal.js";
import { readToken } from "../sql/tokens.js";
import { LAST_KEY } from "./tie-breaks.js";

export type RootField = Pick<GraphQLResolveInfo, "operation" | "fieldNodes" | "fragments" | "variableValues">;

const PAGING_ARGUMENTS = ["first", "last", "offset", "after", "before"];
const PROBE = getOperationAST(
  parse(`query ($_chainloomFrom: Cursor, $_chainloomTo: Cursor) {
    rows(first: 2, after: $_chainloomFrom, before: $_chainloomTo) { edges { cursor } }
  }`),
) as Required<OperationDefinitionNode>;

/** The same field, asked for the rows between a position just before `keys` and one just after. */
function probeAt({ operation, fieldNodes: [field], variableValues }: RootField, keys: unknown[]): RootField {
  const probe = PROBE.selectionSet.selections[0] as Required<FieldNode>;
  const kept = field.arguments?.filter(({ name }) => !PAGING_ARGUMENTS.includes(name.value)) ?? [];
  const cursorWith = (lastKey: string): string =>
    Buffer.from(JSON.stringify(keys.with(-1, lastKey))).toString("base64");
  return {
    operation: {
      ...operation,
      variableDefinitions: [...(operation.variableDefinitions ?? []), ...PROBE.variableDefinitions],
    },
    fieldNodes: [{ ...field, arguments: [...kept, ...probe.arguments], selectionSet: probe.selectionSet }],
    fragments: {},
    variableValues: {
      ...variableValues,
      _chainloomFrom: cursorWith(LAST_KEY.before),
      _chainloomTo: cursorWith(LAST_KEY.after),
    },
  };
}

export async function refuseRepeatedRow(
  field: RootField,
  cursor: unknown,
  run: (field: RootField) => Promise<unknown>,
): Promise<void> {
  const keys = readToken(cursor);
  if (keys.at(-1) !== LAST_KEY.value) return;
  const { edges } = (await run(probeAt(field, keys))) as { edges: unknown[] };
  if (edges.length < 2) return;
  throw new BadInput(
    "The cursor's row is repeated, so a page from there could miss some. Select an id in the view, or page with `offset`.",
  );
}
