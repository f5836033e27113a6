import { assertValidSchema } from "graphql";
import { describe, expect, test } from "vitest";
import { checkApiNames } from "../../src/project/api-names.js";
import { buildApi } from "../../src/query/api.js";
import { layoutOf, MARKET, SETTINGS } from "../query/api/fixture.js";

const entity = (name, fields = "") => `type ${name} @entity { id: ID! ${fields} }\n`;

function schemaOf(text, settings = {}) {
  const layout = layoutOf(text);
  checkApiNames(layout.model);
  const { schema } = buildApi(layout, { ...SETTINGS, ...settings });
  assertValidSchema(schema);
  return schema;
}
const fieldsOf = (schema, type) => Object.keys(schema.getType(type).getFields());
const valuesOf = (schema, type) =>
  schema
    .getType(type)
    .getValues()
    .map(({ name }) => name);

describe("names make SubQuery's round trip through tables", () => {
  test.each([
    ["NFTSale", "NFTSale", "nFTSale", "nFTSales", "NftSalesConnection"],
    ["PairHourData", "PairHourDatum", "pairHourDatum", "pairHourData", "PairHourDataConnection"],
    ["Person", "Person", "person", "people", "PeopleConnection"],
    ["Species", "Species", "species", "specieses", "SpeciesConnection"],
    ["Token1", "Token1", "token1", "token1s", "Token1sConnection"],
    ["Swaps", "Swap", "swap", "swaps", "SwapsConnection"],
    ["CallInput", "CallInputRecord", "callInputRecord", "callInputRecords", "CallInputRecordsConnection"],
  ])("%s", (declared, type, one, many, connection) => {
    const fields = schemaOf(entity(declared)).getQueryType().getFields();
    expect([fields[one]?.type.name, fields[many]?.type.name]).toEqual([type, connection]);
  });

  test("fields, reverse sides and orderings", () => {
    const schema = schemaOf(
      entity("User", "fee_rate: Int priceUSD: Int postsCount: Int") +
        entity("Post", "user: User editor: User judge: User"),
    );
    expect(fieldsOf(schema, "User")).toEqual(
      expect.arrayContaining([
        "feeRate",
        "priceUSD",
        "posts",
        "editedPosts",
        "postsByJudgeId",
        "usersByPostUserIdAndJudgeId",
      ]),
    );
    expect(valuesOf(schema, "UsersOrderBy")).toEqual(
      expect.arrayContaining([
        "PRICE_U_S_D_ASC",
        "POSTS_COUNT_DESC",
        "POSTS_BY_USER_ID__COUNT_ASC",
        "EDITED_POSTS_MAX_ID_ASC",
      ]),
    );
  });
});

describe("names that need not clash", () => {
  test("an implied reverse side gives way to a declared field", () => {
    expect(fieldsOf(schemaOf(entity("User", "posts: Int") + entity("Post", "user: User")), "User")).toContain(
      "postsByUserId",
    );
  });

  test("the types of subscriptions give way to entities", () => {
    const schema = schemaOf(
      ["Subscription", "Message", "MessagePayload", "MutationType"].map((name) => entity(name)).join(""),
    );
    expect(Object.keys(schema.getSubscriptionType().getFields())).toContain("subscriptions");
    expect(fieldsOf(schema, "MessagePayload")).toEqual(expect.not.arrayContaining(["_entity"]));
  });

  test("without aggregates, nothing of them is left", () => {
    const schema = schemaOf(MARKET, { aggregates: false });
    expect(Object.keys(schema.getTypeMap()).filter((name) => /Aggregate|GroupBy/.test(name))).toEqual([]);
    expect(valuesOf(schema, "TradersOrderBy").filter((name) => name.includes("_SUM_"))).toEqual([]);
  });
});

describe("names that clash are refused", () => {
  test.each([
    [
      entity("Datum", "a: Int") + entity("Datums"),
      /entity Datum and entity Datums would both get the type "Datum". Rename one/,
    ],
    [entity("Swap") + entity("SwapsEdge"), /would both get the type "SwapsEdge"/],
    [`enum Role { A } ${entity("Roles", "role: Role")}`, /enum Role and entity Roles/],
    [entity("Node"), /entity Node would get the type "Node", which the API itself has. Rename it/],
    [entity("Swap") + entity("SwapByNodeId"), /root field "swapByNodeId"/],
    [entity("Swap", "a1: Int a_1: Int"), /two fields of entity Swap would both be called "a1"/],
    [entity("Swap", "not: Int"), /would be called "not", which is reserved/],
    [entity("Swap", "node: Swap"), /would be called "nodeId"/],
  ])("%s", (text, message) => expect(() => checkApiNames(layoutOf(text).model)).toThrow(message));

  test("every type of the API is checked", () => {
    const { model } = layoutOf(MARKET);
    const names = Object.keys(schemaOf(MARKET, { subscriptions: false }).getTypeMap());
    const [trader] = model.entities;
    const isAccepted = (name) => {
      const field = { ...trader.fields[0], name: "extra", column: "extra", type: { kind: "enum" as const, name } };
      const entities = model.entities.with(0, { ...trader, fields: [...trader.fields, field] });
      try {
        checkApiNames({ ...model, entities, enums: [...model.enums, { name, sqlName: name, values: ["A"] }] });
        return true;
      } catch {
        return false;
      }
    };
    expect([...names, "Unused"].filter((name) => !name.startsWith("__") && isAccepted(name))).toEqual(["Unused"]);
  });
});
