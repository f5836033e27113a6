// A subgraph's schema, from generated code to the API.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "graphql-ws";
import { parquetReadObjects } from "hyparquet";
import { expect, test } from "vitest";
import WebSocket from "ws";
import { ask, deploy, manifest, startChain } from "../service/support.js";
import { TOKEN, transferLog } from "../support/chain.js";
import { runCli } from "../support/cli.js";
import { hasPostgres } from "../support/database.js";

const SCHEMA = `
type _Schema_ @fulltext(name: "named", language: en, algorithm: rank, include: [{ entity: "Holder", fields: [{ name: "name" }] }])
interface Event { id: Int8! }
type Holder @entity(immutable: false) {
  id: Bytes!
  name: String!
  total: BigDecimal!
  recent: [Payment!]!
  payments: [Payment!]! @derivedFrom(field: "to")
}
type Payment implements Event @entity(immutable: true) {
  id: Int8!
  to: Holder!
  at: Timestamp!
  amount: BigDecimal! @index
  parts: [BigDecimal!]!
  quote: Quote
}
type Quote @jsonField { price: BigDecimal! }`;

const HANDLERS = `import { BigDecimal } from "chainloom";
import { Holder, Payment } from "./types";
import type { TransferLog } from "./types/abi-interfaces/Erc20";

export async function handleTransfer(log: TransferLog): Promise<void> {
  const { to, value } = log.params;
  const amount = BigDecimal(value).shiftedBy(-18);
  const id = BigInt(log.blockNumber);
  const [below] = await Payment.getByFields([["amount", "<", amount]], { limit: 1, orderBy: "amount", orderDirection: "DESC" });
  const quote = below && { price: (below.quote?.price ?? BigDecimal(0)).plus("0.5") };
  await Payment.create({ id, toId: to, at: new Date(1000), amount, parts: [amount.div(2)], quote }).save();
  const holder = (await Holder.get(to)) ?? Holder.create({ id: to, name: "big whales", total: BigDecimal(0), recent: [] });
  holder.total = holder.total.plus(amount);
  holder.recent = [...holder.recent.slice(-1), id];
  await holder.save();
}`;

const HOLDER = `0x${"ab".repeat(20)}`;
/** In whole tokens, 10^40 and then a few in the 18th decimal place. */
const contents = (height, { fork }) => [
  { logs: [transferLog(TOKEN, TOKEN, HOLDER, 10n ** 58n + BigInt(height + 100 * fork))] },
];
const tokens = (whole: number, last: number) =>
  `${whole}${"0".repeat(40)}.${String(last).padStart(18, "0")}`.replace(/0+$/, "");

test.skipIf(!hasPostgres)("decimals are exact, and Bytes ids join, through a reorg", async () => {
  const { chain, endpoint } = await startChain({ contents, head: 4, finality: 3 });
  const app = await deploy({
    "project.yaml": manifest({ endpoint }),
    "schema.graphql": SCHEMA,
    "src/index.ts": HANDLERS,
  });
  for (const command of ["codegen", "build"])
    expect(await runCli([command], { cwd: app.folder })).toMatchObject({ status: 0 });
  const node = app.node();
  await node.until(async () => (await app.height()) === 4);
  chain.reorg(1, 1);
  await node.until(async () => (await app.height()) === 5);
  const url = await app.command(["query", "--port=0"]).apiUrl();

  const first = await ask(
    url,
    `{ holder(id: "0x${"AB".repeat(20)}") { id total recent payments { totalCount } }
       then: holder(id: "${HOLDER}", blockHeight: "2") { total }
       searchHolders(search: "whale") { totalCount }
       payments(first: 1, orderBy: AMOUNT_DESC, filter: { amount: { lessThan: "${tokens(1, 105)}" } }) {
         nodes { id at amount parts quote to { id } } pageInfo { endCursor }
         aggregates { sum { amount } min { amount } average { amount } } } }`,
  );
  expect(first).toMatchObject({
    holder: { id: HOLDER, total: tokens(5, 215), recent: ["4", "5"], payments: { totalCount: 5 } },
    searchHolders: { totalCount: 1 },
    payments: {
      nodes: [
        {
          id: "4",
          amount: tokens(1, 104),
          parts: [`5${"0".repeat(39)}.000000000000000052`],
          quote: { price: "1.5" },
          to: { id: HOLDER },
        },
      ],
      aggregates: { sum: { amount: tokens(4, 110) }, min: { amount: tokens(1, 1) } },
    },
  });
  expect(first.then.total).toBe(tokens(2, 3));
  const after = `first: 1, orderBy: AMOUNT_DESC, after: "${first.payments.pageInfo.endCursor}"`;
  expect(await ask(url, `{ payments(${after}) { nodes { id } } }`)).toEqual({ payments: { nodes: [{ id: "3" }] } });

  expect(await app.command(["export", "--out=out"]).ended()).toMatchObject({ status: 0 });
  expect(readFileSync(join(app.folder, "out/holders.csv"), "utf8")).toContain(tokens(5, 215));
  expect(await app.command(["export", "--out=columns", "--format=parquet"]).ended()).toMatchObject({ status: 0 });
  const file = new Uint8Array(readFileSync(join(app.folder, "columns/holders.parquet"))).buffer;
  expect(await parquetReadObjects({ file })).toMatchObject([{ total: tokens(5, 215) }]);

  const subscription = `subscription { holders(filter: { total: { greaterThan: "${tokens(5, 215)}" } }) { id _entity { total } } }`;
  const client = createClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket });
  const event = client.iterate({ query: subscription }).next();
  const miner = setInterval(() => chain.mine(), 300);
  const { value } = await event.finally(() => clearInterval(miner));
  await client.dispose();
  expect(value).toMatchObject({
    data: { holders: { id: HOLDER, _entity: { total: expect.stringMatching(/^\d{41,}\.0{14}\d+$/) } } },
  });
});
