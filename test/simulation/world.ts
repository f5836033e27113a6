// One seed's run: real indexers on real PostgreSQL, while the chains fork and everything around them fails.
// It uses the compiled modules, since handlers run in threads of their own.
import { setTimeout as sleep } from "node:timers/promises";
import { log } from "../../dist/common/log.js";
import { lockSchema } from "../../dist/database/bookkeeping.js";
import { connect } from "../../dist/database/connection.js";
import { prune } from "../../dist/database/prune.js";
import { rewindChain } from "../../dist/database/rewind.js";
import { prepareSchema } from "../../dist/database/setup/prepare.js";
import { CHAIN_STALLED } from "../../dist/indexer/chain-errors.js";
import { startIndexer } from "../../dist/indexer/indexer.js";
import { parseSchema } from "../../dist/project/schema.js";
import { createChainSync } from "../../dist/sync/chain-sync.js";
import { EVENT, type FamilyKit, manifestOf, ROOT_ADDRESS } from "../contract/kit.js";
import { accountAddress, seededRandom, TestChain, word } from "../support/chain.js";
import { proxyDatabase } from "../support/database-proxy.js";
import { handlers } from "./oracle.js";

const FINALITY = 8;
const STEPS = 30;
const PATIENCE_MS = 80_000;

export const model = parseSchema(
  `type Cell @entity { id: ID! value: Int! group: String! @index }
   type Note @entity { id: ID! value: Int! }
   type Step @entity { id: ID! seen: Int! }
   type Tally @entity { id: ID! @dbType(type: "BigInt") value: Int! }`,
  "schema.graphql",
);

export function drawScenario(kit: FamilyKit, seed: number) {
  const random = seededRandom(seed);
  const below = (limit: number) => Math.floor(random() * limit);
  const pick = (...choices) => choices[below(choices.length)];
  const keys = pick(3, 12, 200);
  const announces = pick(true, false);
  const readsChain = pick(true, false);
  const lies = kit.drawLies?.(pick, readsChain) ?? {};
  const contents = (_, block) =>
    Array.from({ length: Math.floor(block.random() * 4) }, () => {
      const draw = (limit: number) => Math.floor(block.random() * limit);
      const address = draw(2) ? ROOT_ADDRESS : handlers.childAddress(draw(6));
      const numbers = [draw(20) ? draw(6) : 6, draw(keys), draw(1000)];
      if (readsChain && draw(3) === 0) numbers[2] += 1000 * draw(kit.facts.length);
      // No receipt holds a system log, so nothing could make up for an index that loses one.
      const system = !lies.logs && draw(10) === 0 ? "unlisted" : undefined;
      // Events that create no child name one too, so that guesses are both right and wrong.
      const named = announces ? [handlers.childAddress(numbers[2] % 6)] : [];
      const data = [...numbers, ...named].map((value) => word(value).slice(2));
      return {
        system,
        from: accountAddress(draw(50)),
        logs: [{ address, topics: [EVENT], data: `0x${data.join("")}` }],
      };
    });
  const count = pick(1, 2, 2, 2, 3, 3, 4);
  const ordered = count > 1 && below(6) === 0;
  const head = pick(5, 40, 150);
  const chains = Array.from({ length: count }, (_, i) => {
    const shape = {
      blockTime: ordered ? 2 : pick(0.5, 2, 12),
      genesisTime: 1_700_000_000 + below(3),
      logTimestamps: below(4) > 0,
      realBlooms: lies.logs !== undefined,
    };
    return new TestChain({ ...shape, chainId: i + 1, seed, head, finality: kit.forks ? FINALITY : 0, contents });
  });
  return {
    kit,
    seed,
    below,
    chains,
    ordered,
    /** All chains are in one loop, which waits for each only briefly. */
    merged: !ordered && count > 1 && seed % 2 === 0,
    lies,
    endBlock: head + STEPS / 2,
    history: below(2) ? "off" : count > 1 ? "time" : "height",
    cacheBytes: pick(1000, 2 ** 26),
    retention: pick(undefined, 10, 60),
    faults: () => ({ faultRate: pick(0, 0, 0.02), lagBlocks: 2, lagRate: pick(0, 0.1), maxRange: pick(7, 1000) }),
  };
}

/** Leaves the schema `seed_<seed>` fully indexed. Its `steps` are numbered in the order in which they were committed. */
export async function runScenario(scenario: ReturnType<typeof drawScenario>, database) {
  const { kit, seed, below, chains, ordered, endBlock, history } = scenario;
  const inOneLoop = ordered || scenario.merged;
  log.level = process.env.SIMULATION_LOG ?? "silent";
  let starting = 0;
  const serve = async (chain) =>
    kit.serveEndpoints?.(scenario, chain, () => starting > 0) ?? [await kit.serve(chain, scenario.faults())];
  const endpoints = await Promise.all(chains.map(serve));
  const servers = endpoints.flat();
  const urlOf = (server) => (below(3) ? server.wsUrl : server.url);
  const manifests = chains.map((chain, i) => manifestOf(kit, chain, endpoints[i].map(urlOf), endBlock));
  const admin = await connect(database.target);
  const request = { schema: `seed_${seed}`, model, history, multiChain: chains.length > 1 };
  const layout = await prepareSchema(admin, { ...request, chains: manifests.map((manifest) => ({ manifest })) });
  await admin.exec(`alter table ${layout.schema}.steps add column _order bigserial`);

  async function startNode(own) {
    const proxy = await proxyDatabase(database.target.config.port);
    const options = { unfinalizedBlocks: true, needsTimes: inOneLoop || history === "time" };
    const links = own.map((manifest) => ({ manifest, sync: createChainSync(manifest, options, log) }));
    starting++;
    await Promise.all(links.map(({ sync }) => sync.connect()));
    starting--;
    const target = { kind: "postgres" as const, config: { ...database.target.config, port: proxy.port } };
    const settings = {
      timeoutSeconds: 60,
      queryLimit: 100,
      storeCacheBytes: scenario.cacheBytes,
      minBulkRows: seed % 3 === 0 ? undefined : 1,
    };
    const indexer = startIndexer({
      ...settings,
      order: scenario.merged ? "lenient" : "strict",
      chains: links,
      env: {},
      target,
      layout,
    });
    // Its failure is looked at once the chains have stopped forking.
    indexer.done.catch(() => {});
    async function kill() {
      proxy.close();
      await indexer.stop();
      await Promise.all(links.map(({ sync }) => sync.close()));
    }
    return { own, proxy, indexer, kill };
  }

  /** As if minutes had passed. With `overtake`, as if the leases had run out too, so that caches miss part of the log. */
  const pruneNow = (overtake: boolean) =>
    admin.transaction(async (sql) => {
      await lockSchema(sql, layout.schema);
      await sql.exec(`update ${layout.schema}._commits set made_at = now() - interval '2 minutes'`);
      const newest = `(select newest from ${layout.schema}._log)`;
      if (overtake) await sql.exec(`update ${layout.schema}._leases set oldest_needed = ${newest}`);
      await prune(sql, layout, scenario.retention);
    });

  const nodes = await Promise.all((inOneLoop ? [manifests] : manifests.map((manifest) => [manifest])).map(startNode));
  try {
    while (
      nodes.some(
        ({ indexer }) => indexer.status()[0].state !== "failed" && indexer.status()[0].height < 1 && !inOneLoop,
      )
    )
      await sleep(10);
    for (let step = 0; step < STEPS; step++) {
      await sleep(below(40));
      for (const chain of chains) {
        // No reorg may reach a block that has ever been final.
        if (below(5) === 0 && kit.forks) chain.reorg(1 + below(Math.min(chain.head, FINALITY - 2)), below(2));
        else if (below(4) > 0) chain.mine();
      }
      const victim = below(nodes.length);
      const fault = below(40);
      if (fault === 0) nodes[victim].proxy.cut();
      if (fault === 1) nodes[victim].proxy.loseNextCommitAnswer();
      if (fault === 2) servers[below(servers.length)].dropConnections();
      if (fault === 3) {
        await nodes[victim].kill();
        await nodes[victim].indexer.done;
        nodes[victim] = await startNode(nodes[victim].own);
      }
      if (fault >= 32) await pruneNow(fault >= 35);
      if (fault === 4 && history !== "off" && step < STEPS / 2) {
        const [{ chainId, height }] = nodes[victim].indexer.status();
        const refused = (error) => (error.code === "cannot-rewind" ? undefined : Promise.reject(error));
        await rewindChain(admin, layout, chainId, Math.max(0, height - below(20))).catch(refused);
      }
    }
    const miner = setInterval(() => chains.map((chain) => chain.mine(4)), 40);
    const stuck = sleep(PATIENCE_MS, undefined, { ref: false }).then(() => {
      throw new Error(`Stuck: ${JSON.stringify(nodes.map(({ indexer }) => indexer.status()))}`);
    });
    // A loop ends when one of its chains stalls, and a node then starts another. A lasting stall runs out of patience.
    const runToEnd = (i: number) =>
      nodes[i].indexer.done.catch(async (error) => {
        if (error.code !== CHAIN_STALLED) throw error;
        await nodes[i].kill();
        nodes[i] = await startNode(nodes[i].own);
        return runToEnd(i);
      });
    await Promise.race([Promise.all(nodes.map((_, i) => runToEnd(i))), stuck]).finally(() => clearInterval(miner));
    await pruneNow(true);
    return { layout, statuses: nodes.flatMap(({ indexer }) => indexer.status()) };
  } finally {
    await Promise.all([...nodes.map((node) => node.kill()), ...servers.map((server) => server.close()), admin.close()]);
  }
}
