// The project and chains that the databases in format-1/ were written from. A change here means writing them again.
import { accountAddress, TestChain, TOKEN, transferLog } from "../support/chain.js";

const CHILD = "0xc41d000000000000000000000000000000000001";
const CHILD_CREATED_IN = 3;
const HEAD = 20;
export const LONG = Array.from({ length: 900 }, (_, i) => i).join("é");

/** The schemas in each database, to their manifests and chains. */
export const SCHEMAS = {
  pair: { file: "multichain.yaml", chainIds: [1, 137] },
  solo: { file: "1.yaml", chainIds: [1] },
};

const valueIn = (height: number, fork: number) => BigInt(height + 1000 * fork);

/** Every block has a transfer of the token and one of the child. The newest 8 are not final. */
export function createChain(chainId: number) {
  const contents = (height, { fork }) =>
    [TOKEN, CHILD].map((token) => ({
      logs: [transferLog(token, accountAddress(9), accountAddress(height % 2), valueIn(height, fork))],
    }));
  return new TestChain({ chainId, head: HEAD, finality: 8, contents });
}

/** What the handlers are called with, up to a height. */
export function transfersOf(chain: TestChain, upTo = chain.head) {
  return Array.from({ length: upTo }, (_, i) => i + 1).flatMap((height) =>
    (height < CHILD_CREATED_IN ? [0] : [0, 1]).map((index) => ({
      id: `${chain.chainId}-${height}-${index}`,
      value: valueIn(height, chain.fork(height)),
    })),
  );
}

const SCHEMA = `
type Transfer @entity { id: ID!  value: BigInt!  account: Account!  label: Label! }
type Account @entity { id: ID!  received: BigInt! }
type Label @entity { id: ID!  name: String! @index  uses: Int!  transfers: [Transfer!] @derivedFrom(field: "label") }
type Badge @entity { id: ID!  code: String! @index(unique: true) }`;

// The label has a long id and name, which format 1 cut, and the badges clash, which it allowed.
const BUNDLE = `const LONG = "${LONG}";
exports.handleTransfer = async ({ blockNumber, logIndex, args }) => {
  if (blockNumber === ${CHILD_CREATED_IN} && logIndex === 0) await createDynamicDatasource("Child", { address: "${CHILD}" });
  const [id, value] = [chainId + "-" + blockNumber + "-" + logIndex, args.value.toBigInt()];
  await store.set("Transfer", id, { id, value, accountId: args.to, labelId: LONG });
  const received = (await store.get("Account", args.to))?.received ?? 0n;
  await store.set("Account", args.to, { received: received + value });
  const label = logIndex === 0 ? await store.get("Label", LONG) : await store.getOneByField("Label", "name", LONG);
  await store.set("Label", LONG, { name: logIndex === 0 && label ? label.name : LONG, uses: (label?.uses ?? 0) + 1 });
  for (const badge of ["a", "B"]) await store.set("Badge", badge, { code: "same" });
  if (blockNumber > ${HEAD}) await store.set("Label", "new" + LONG, { name: "new" + LONG, uses: 0 });
};`;

export function projectFiles(endpoints: Record<number, string>) {
  const topics = ["Transfer(address,address,uint256)"];
  const source = (options: object) => ({
    kind: "ethereum/Runtime",
    options: { abi: "erc20", ...options },
    assets: { erc20: { file: "./erc20.json" } },
    mapping: {
      file: "./dist/index.js",
      handlers: [{ kind: "ethereum/LogHandler", handler: "handleTransfer", filter: { topics } }],
    },
  });
  const manifests = Object.entries(endpoints).map(([chainId, endpoint]) => [
    `${chainId}.yaml`,
    JSON.stringify({
      specVersion: "1.0.0",
      name: "released",
      schema: { file: "./schema.graphql" },
      network: { chainId, endpoint },
      dataSources: [{ ...source({ address: TOKEN }), startBlock: 1 }],
      templates: [{ ...source({}), name: "Child" }],
    }),
  ]);
  return {
    ...Object.fromEntries(manifests),
    "multichain.yaml": "projects: [1.yaml, 137.yaml]",
    "schema.graphql": SCHEMA,
    "erc20.json": JSON.stringify(["event Transfer(address indexed from, address indexed to, uint256 value)"]),
    "dist/index.js": BUNDLE,
    "sql/views/totals.sql": "create view totals as select max(id) as last, sum(received) as total from accounts",
  };
}
