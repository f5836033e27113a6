// Lists, anonymous events and a node's own fields, from the endpoint to handlers.
import { parseAbi, toEventSelector } from "viem";
import { expect, test } from "vitest";
import { deploy, manifest, startChain } from "../../service/support.js";
import { accountAddress, word } from "../../support/chain.js";
import { hasPostgres } from "../../support/database.js";

const EVENTS = [
  "Mint(address indexed to, uint256)",
  "Burn(address indexed to, uint256)",
  "Note(address indexed to, uint256 n)",
];
const ABI = parseAbi(EVENTS.map((event) => `event ${event}`)).map((item) => ({
  ...item,
  anonymous: item.name === "Note",
}));
const [MINT, BURN] = ABI.map((item) => toEventSelector(item));
const [a, b, stranger, alice, bob, eve] = [1, 2, 3, 4, 5, 6].map((n) => accountAddress(n).toLowerCase());

const LOGS = [
  [a, [MINT, alice], word(1)],
  [b, [BURN, bob], word(2)],
  [stranger, [MINT, alice], word(3)],
  [a, [MINT, eve], word(4)],
  [b, [alice], word(5)],
  [b, [eve], word(6)],
  // These begin like the anonymous event, and have another shape.
  [b, [alice], word(7) + word(7).slice(2)],
  [b, [alice, bob], word(8)],
].map(([address, topics, data]) => ({ address, topics: topics.map(word), data }));
const contents = () => [{ to: stranger, logs: LOGS }, { to: b }];

const BUNDLE = `
const note = async (text) => store.set("Seen", "all", { texts: [...((await store.get("Seen", "all"))?.texts ?? []), text] });
exports.onChange = ({ params, batch, blockNumber }) => note(["change", params.to.toLowerCase(), params[1], JSON.stringify(batch)].join(" "));
exports.onNote = ({ params, args }) => note(["note", params.to.toLowerCase(), args.n].join(" "));
exports.onCall = ({ to }) => note("call " + to.toLowerCase());
exports.onBlock = () => note("block");`;

test.skipIf(!hasPostgres)("each handler gets just what its filter lists, also from the cache", async () => {
  const { chain, endpoint } = await startChain({ contents, head: 30 });
  const logsOf = chain.logs.bind(chain);
  const batch = { number: "é".repeat(2000) };
  chain.logs = (height) => logsOf(height).map((log) => (log.topics[0] === BURN ? { ...log, batch, params: 1 } : log));
  const project = JSON.parse(manifest({ endpoint, sources: [{ endBlock: 3 }] }));
  project.dataSources[0].options.address = [b, a, a.toUpperCase()];
  project.dataSources[0].mapping.handlers = [
    {
      kind: "ethereum/LogHandler",
      handler: "onChange",
      filter: {
        topics: [
          ["Mint", "Burn"],
          [alice, bob],
        ],
      },
    },
    { kind: "ethereum/LogHandler", handler: "onNote", filter: { topics: ["Note", alice] } },
    { kind: "ethereum/TransactionHandler", handler: "onCall", filter: {} },
    { kind: "ethereum/BlockHandler", handler: "onBlock" },
  ];
  const app = await deploy({
    "project.yaml": JSON.stringify(project),
    "erc20.json": JSON.stringify(ABI),
    "schema.graphql": "type Seen @entity { id: ID! texts: [String!]! }",
    "dist/index.js": BUNDLE,
  });
  const block = [
    "block",
    `change ${alice} 1 `,
    `change ${bob} 2 ${JSON.stringify(batch)}`,
    `note ${alice} 5`,
    `call ${b}`,
  ];
  for (const _ of ["from the endpoint", "from the cache"]) {
    expect(await app.node().ended()).toMatchObject({ status: 0 });
    expect(await app.rows("select texts from app.seens")).toEqual([{ texts: [...block, ...block, ...block] }]);
    await app.command(["reindex", "--wipe"]).ended();
  }
});
