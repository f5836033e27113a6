// A factory's children log before their creation, on a chain that counts logIndex from 0 in each transaction.
import { expect, test } from "vitest";
import { ask, deploy, manifest, startChain } from "../service/support.js";
import { accountAddress, TOKEN, transferLog } from "../support/chain.js";
import { hasPostgres } from "../support/database.js";

const BUNDLE = `
async function note(log) {
  const count = (await store.get("Mutation", "count"))?._updatedAt ?? 0;
  await store.set("Mutation", "count", { id: "count", _updatedAt: count + 1 });
  const text = log.blockHash + " " + log.transactionIndex + " " + log.logIndex;
  await store.set("Subscription", String(count), { id: String(count), position: count, text });
}
exports.handleTransfer = async (log) => {
  await note(log);
  await createDynamicDatasource("Child", { address: log.args.to });
};
exports.onChild = note;`;

const SCHEMA = `type Mutation @entity { id: ID! _updatedAt: Int! @index }
type Subscription @entity { id: ID! position: Int! text: String! }`;

function contents(height, { fork }) {
  const child = accountAddress(1000 * (fork + 1) + height);
  const own = transferLog(child, child, child, 1n);
  return [{ logs: [own, own] }, { logs: [own, transferLog(TOKEN, child, child, 1n), own] }, { logs: [own] }];
}

const restartIndexes = (logs) =>
  logs.map((log) => {
    const first = { "0x0": 0, "0x1": 2, "0x2": 5 }[log.transactionIndex];
    return { ...log, logIndex: `0x${(Number(log.logIndex) - first).toString(16)}` };
  });

test.skipIf(!hasPostgres)(
  "they are handled in a backfill, at the head, after a reorg, and from the cache",
  async () => {
    const { chain, endpoint } = await startChain({ contents, head: 20 });
    const logsOf = chain.logs.bind(chain);
    chain.logs = (...args) => restartIndexes(logsOf(...args));
    const [source] = JSON.parse(manifest({})).dataSources;
    const handlers = [{ ...source.mapping.handlers[0], handler: "onChild" }];
    const template = { ...source, name: "Child", wholeBlock: true, options: { abi: "erc20" } };
    const app = await deploy({
      "project.yaml": manifest({
        endpoint,
        more: { templates: [{ ...template, mapping: { ...source.mapping, handlers } }] },
      }),
      "schema.graphql": SCHEMA,
      "dist/index.js": BUNDLE,
    });
    async function expectEveryLog(node) {
      await node.until(async () => (await app.height()) === chain.head);
      const expected = Array.from({ length: chain.head }, (_, at) =>
        ["1 1", "0 0", "0 1", "1 0", "1 2", "2 0"].map((place) => `${chain.hash(at + 1)} ${place}`),
      );
      const rows = await app.rows("select text from app.subscriptions order by position");
      expect(rows.map(({ text }) => text)).toEqual(expected.flat());
    }

    const node = app.node();
    await expectEveryLog(node);
    chain.mine(2);
    await expectEveryLog(node);
    chain.reorg(3, 2);
    await expectEveryLog(node);
    await node.stop();
    chain.reorg(2, 2);
    const restarted = app.node();
    await expectEveryLog(restarted);
    await restarted.stop();
    await app.command(["force-clean"]).ended();
    await expectEveryLog(app.node());

    const api = await app.command(["query", "--name=app", "--port=0", "--subscription=false"]).apiUrl();
    const query = "{ mutations { nodes { updatedAt } } __schema { mutationType { name } subscriptionType { name } } }";
    expect(await ask(api, query)).toEqual({
      mutations: { nodes: [{ updatedAt: 6 * chain.head }] },
      __schema: { mutationType: null, subscriptionType: null },
    });
  },
);
