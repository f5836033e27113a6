import fc from "fast-check";
import { buildSchema, executeSync, GraphQLError, graphqlSync, print, valueFromASTUntyped } from "graphql";
import { expect, test } from "vitest";
import { Documents } from "../../../src/query/request/documents.js";
import { DEFAULT_SETTINGS } from "../../../src/query/settings.js";

const schema = buildSchema(`
  scalar Big
  scalar JSON
  input Filter { int: Int  big: Big  json: JSON  ids: [ID!]  and: [Filter!] }
  type Query { echo(text: String, int: Int, float: Float, id: ID, big: Big, json: JSON, ints: [Int!], filter: Filter): String }`);
Object.assign(schema.getType("Big"), {
  // As with BigFloat, a variable may be a number but a literal may not.
  parseLiteral(node) {
    if (node.kind !== "StringValue") throw new GraphQLError("Write a string.");
    return valueFromASTUntyped(node);
  },
});
const rootValue = { echo: (args) => JSON.stringify(args) };

function throughCache(documents: Documents, text: string) {
  try {
    const { document, lifted } = documents.equivalent(text);
    return executeSync({ schema, rootValue, document: document.ast, variableValues: lifted }).data;
  } catch {
    return undefined;
  }
}

test("texts that differ in their literals share one document, in which the others stay", () => {
  const documents = new Documents(schema, DEFAULT_SETTINGS);
  const [, second, third] = ["a", "b", "c"].map((id) => documents.equivalent(`{ echo(text: "${id}", int: 10) }`));
  expect(third.document).toBe(second.document);
  expect(print(third.document.ast)).toBe("query ($__literal0: String) {\n  echo(text: $__literal0, int: 10)\n}");
  expect(third.lifted).toEqual({ __literal0: "c" });
});

test("lifting changes neither what is valid nor what a literal means", () => {
  const literal = fc.constantFrom(
    ...['"a"', '"b"', '""', '"1"', '"#2"', '"\\u0061"', '"""a"""', '"\ud800"', '"é"', '"a', "null", "$v"],
    ...["0", "1", "2", "-1", "01", "1.5", "2.5", "1e3", "1.", "1a", "1-2", "2147483648", "9007199254740993"],
  );
  const outline = fc.constantFrom(
    "{ echo(text: @, int: @) }",
    "{ echo(float: @, id: @) }",
    "{ echo(big: @, ints: @) }",
    "{ echo(ints: [@ @]) }",
    "{ echo(ints: [@@]) }",
    "{ echo(json: @) a1: echo(json: { key: @ }) }",
    "{ echo(json: [@, [@]]) }",
    "{ echo(int: @) echo(int: @) }",
    "{ echo(text: @) ...F } fragment F on Query { echo(text: @) }",
    "{ echo(filter: { and: { int: @ }, ids: [@] }) }",
    "{ echo(filter: { and: [{ big: @ }], json: [@] }) }",
    "query ($v: Int = @) { echo(int: $v, float: @) }",
    "{ # @\n echo(id: @) }",
  );
  const documents = new Documents(schema, DEFAULT_SETTINGS);
  const property = fc.property(outline, literal, literal, (shape, first, second) => {
    const source = shape.replace("@", () => first).replace("@", () => second);
    expect(throughCache(documents, source), source).toEqual(graphqlSync({ schema, rootValue, source }).data);
  });
  fc.assert(property, { seed: 1, numRuns: 2500 });
});
