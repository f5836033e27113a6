import { describe, expect, test } from "vitest";
import { parseSchema } from "../../src/project/schema.js";

const parse = (text: string) => parseSchema(text, "schema.graphql");

describe("names", () => {
  test.each([
    ["Transfer", "transfers"],
    ["Person", "people"],
    ["Status", "statuses"],
    ["Index", "indices"],
    ["PoolDayData", "pool_day_data"],
    ["Metadata", "metadata"],
    ["Token0", "token0s"],
    ["ERC20Token", "e_r_c20_tokens"],
    ["NFT", "n_f_ts"],
  ])("the table of %s is %s", (name, table) => {
    expect(parse(`type ${name} @entity { id: ID! }`).entities[0].table).toBe(table);
  });

  test("columns and enum types are named as SubQuery names them, and the id comes first", () => {
    const { entities, enums } = parse(`
      enum Status { ON OFF }
      type Pool @entity { volumeUSD: Float, token0: Pool, tx_count: Int, Big: Status, id: ID! }`);
    expect(entities[0].fields.map(({ column }) => column)).toEqual([
      "id",
      "volume_u_s_d",
      "token0_id",
      "tx_count",
      "big",
    ]);
    expect(enums).toEqual([{ name: "Status", sqlName: "167d3578e1", values: ["ON", "OFF"] }]);
  });

  test("what has no table or column may begin with an underscore", () => {
    const model = parse(
      "enum _Kind { A } type _Data @jsonField { _v: Int } type A @entity { id: ID! k: _Kind d: _Data }",
    );
    expect(model.entities[0].fields.map(({ type }) => type.name)).toEqual(["String", "_Kind", "_Data"]);
  });
});

test("relations take their target's type of id, and directives become indexes", () => {
  const { entities, jsonTypes } = parse(`
    type Leg @jsonField(indexed: false) { delta: BigInt!, next: [Leg] }
    type Fee @jsonField { rate: Float }
    enum Size { S }
    "An owner." type Owner @entity {
      id: ID! @dbType(type: "BigInt")
      notes: [Note!]! @derivedFrom(field: "owner")
      pinned: Note @derivedFrom(field: "pinnedBy")
    }
    type Note @entity @compositeIndexes(fields: [["owner", "title"]]) @fullText(fields: "title") {
      id: ID! @index(unique: true)
      owner: Owner!
      pinnedBy: Owner
      title: String @index(unique: true)
      size: Size @index(unique: true)
      legs: [Leg!]
    }
    extend type Note { fee: Fee }`);
  const [owner, note] = entities;
  expect(owner).toMatchObject({ description: "An owner.", fields: [{ type: { name: "BigInt" } }] });
  expect(owner.derived).toEqual([
    { name: "notes", source: "Note", sourceField: "ownerId", list: true },
    { name: "pinned", source: "Note", sourceField: "pinnedById", list: false },
  ]);
  expect(note.fields[1]).toMatchObject({
    name: "ownerId",
    type: { name: "BigInt" },
    nullable: false,
    relation: { name: "owner", target: "Owner" },
  });
  expect(note.indexes.map(({ fields, unique, method }) => `${fields} ${method}${unique ? " unique" : ""}`)).toEqual([
    "ownerId btree",
    "pinnedById btree unique",
    "title btree unique",
    "size btree",
    "fee gin",
    "ownerId,title btree",
  ]);
  expect(note.fullText).toEqual({ fields: ["title"], language: "english" });
  expect(jsonTypes[0].properties[1]).toEqual({
    name: "next",
    type: { kind: "json", name: "Leg" },
    nullable: true,
    list: true,
    nullableItems: true,
  });
});

test.each([
  ["type A @entity {\n  id: ID!\n  n Int\n}", ':3:5: Syntax Error: Expected ":"'],
  ["enum E { A }", ":1:1: The schema has no entity"],
  ["type A @entity { n: Int }", ':1:6: The entity A has no id. Add the field "id: ID!"'],
  ["type A @entity { id: Boolean! }", ':1:22: The id of A must be "ID!"'],
  [
    "type A @entity { id: ID! n: Bigint }",
    ':1:29: "Bigint" is not a type that a field can have. Did you mean "BigInt"?',
  ],
  ["type A @entity { id: ID! n: [[Int]] }", "list of lists"],
  ["type B { n: Int } type A @entity { id: ID! b: B }", "Mark it with @entity or @jsonField"],
  ["type A @Entity { id: ID! }", ':1:8: The directive @Entity cannot be used here. Did you mean "entity"?'],
  ["type A @entity(mutable: true) { id: ID! }", '@entity has no argument "mutable"'],
  ["type A @entity(timeseries: true) { id: Int8! }", "Remove `timeseries`"],
  ['type A @entity { id: ID! } type _Schema_ @fulltext(name: "a")', "takes searches of an entity"],
  ['type A @entity { id: ID! n: Int @index(unique: "yes") }', "wrong type"],
  ["type A @entity { id: ID! owner: A all: [A] }", '@derivedFrom(field: "owner")'],
  ['type A @entity { id: ID! owner: A all: [A] @derivedFrom(field: "ownr") }', 'Did you mean "owner"?'],
  [
    "type A @entity { id: ID! txHash: Int tx_hash: Int }",
    ':1:38: "txHash" and "tx_hash" would share the column "tx_hash"',
  ],
  ["type A @entity { id: ID! owner: A ownerId: Int }", 'share the column "owner_id"'],
  ["type Person @entity { id: ID! } type People @entity { id: ID! }", 'share the table "people"'],
  ["type A @entity { id: ID! } enum A { B }", '"A" is declared twice'],
  ["type A @entity { id: ID! _Block: Int }", ':1:26: Chainloom keeps the column name "_block"'],
  ["type A @entity { id: ID! _id: Int }", 'would share the column "id"'],
  ["type _Chain @entity { id: ID! }", '"_Chain" would have the table "_chains"'],
  ["type A @entity { id: ID! xmin: Int }", "PostgreSQL keeps the column name"],
  [`type A @entity { id: ID! ${"X".repeat(33)}: Int }`, "limit of 63"],
  [`type ${"X".repeat(32)} @entity { id: ID! }`, "limit of 63"],
  ['type A @entity { id: ID! @dbType(type: "Date") }', "cannot be stored as"],
  ['type A @entity @compositeIndexes(fields: [["id", "m"]]) { id: ID! }', 'no stored field "m"'],
  ['type A @entity @fullText(fields: ["n"]) { id: ID! n: Int }', "can only search String"],
  [`type A @entity @fullText(fields: ["id"], language: "x'y") { id: ID! }`, "text search languages"],
  [`type A @entity { id: ID! n: ${"[".repeat(100_000)}`, "nested too deeply"],
])("mistake %# is refused with its place and its fix", (text, message) => {
  expect(() => parse(text)).toThrow(message);
  expect(() => parse(text)).toThrow(/^schema\.graphql:/);
});

test("a schema's own type outranks a subgraph's scalar of that name", () => {
  const { entities } = parse(`type A @entity { id: ID! a: Timestamp b: BigDecimal c: Int8 }
    type Timestamp @entity { id: ID! } type BigDecimal @jsonField { n: Int } enum Int8 { X }`);
  expect(entities[0].fields.map(({ name, type }) => `${name} ${type.kind}`)).toEqual([
    "id scalar",
    "aId scalar",
    "b json",
    "c enum",
  ]);
});

test("an interface stands for the entities that implement it", () => {
  const text = `interface Place { id: ID! } interface Event { id: ID! }
    type Pool implements Place @entity { id: ID! events: [Event!]! @derivedFrom(field: "pool") }
    type Mint implements Event @entity { id: ID! pool: Place! }
    type Burn implements Event @entity { id: ID! pool: Pool! }`;
  const [pool, mint] = parse(text).entities;
  expect(pool.derived.map(({ name, source }) => `${name} ${source}`)).toEqual(["eventsMint Mint", "eventsBurn Burn"]);
  expect(mint.fields[1].relation).toEqual({ name: "pool", target: "Pool" });
  expect(() => parse(`${text} type Note @entity { id: ID! about: Event }`)).toThrow("any of Mint, Burn");
});
