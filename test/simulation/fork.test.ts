// A deployment is forked while it runs and its chains reorganise, and other handlers go on in the copy.
// SEEDS=17 replays one seed, and SEEDS=1-500 runs many.
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, test } from "vitest";
import { log } from "../../dist/common/log.js";
import { connect } from "../../dist/database/connection.js";
import { isCommittedSql } from "../../dist/database/first-chain.js";
import { readLayout } from "../../dist/database/layout.js";
import { prune } from "../../dist/database/prune.js";
import { prepareSchema } from "../../dist/database/setup/prepare.js";
import { startIndexer } from "../../dist/indexer/indexer.js";
import { chainOpener } from "../../dist/release/chain-blocks.js";
import { fork } from "../../dist/release/fork.js";
import { createChainSync } from "../../dist/sync/chain-sync.js";
import { evm } from "../contract/evm.js";
import { manifestOf } from "../contract/kit.js";
import { until } from "../support/cli.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { serveEndpoints } from "./lies.js";
import { handledBlocks, replay } from "./oracle.js";
import { model as baseModel, drawScenario } from "./world.js";

const require = createRequire(import.meta.url);
const changedFile = require.resolve("./changed-handlers.cjs");
const { isHandled } = require(changedFile);

const [first, last = first] = (process.env.SEEDS ?? "1-4").split("-").map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, i) => first + i);
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

// A trigger numbers the steps as they are committed, in a field of their own, so that a fork carries the numbers.
const model = structuredClone(baseModel);
const stepFields = model.entities.find(({ name }) => name === "Step").fields;
stepFields.push({ ...stepFields[1], name: "place", column: "place", nullable: true });

function withChangedHandlers(manifest) {
  const changed = (source) => ({ ...source, mappingFile: changedFile });
  return { ...manifest, dataSources: manifest.dataSources.map(changed), templates: manifest.templates.map(changed) };
}

async function runFork(seed: number, database) {
  const scenario = drawScenario(evm, seed);
  const { below, ordered, endBlock } = scenario;
  const chains = scenario.chains.slice(0, seed % 2 ? 1 : 3);
  // By height with several chains is what a schema has that began with one.
  const history =
    scenario.history === "off" && below(3) === 0 ? "off" : below(4) > (chains.length > 1 ? 1 : 2) ? "time" : "height";
  const servers = (
    await Promise.all(chains.map((chain) => serveEndpoints({ ...scenario, lies: {} }, chain, () => false)))
  ).flat();
  const manifests = chains.map((chain, i) => manifestOf(evm, chain, [servers[i].url], endBlock));
  const [from, into] = [`old_${seed}`, `new_${seed}`];
  const admin = await connect(database.target);
  const project = (own) => ({ model, multiChain: chains.length > 1, chains: own.map((manifest) => ({ manifest })) });
  const nodes = [];

  async function startNodes(schema: string, all) {
    await admin.exec(
      `create trigger numbering before insert on ${schema}.steps for each row execute function number_step()`,
    );
    const layout = await readLayout(admin, schema);
    for (const own of ordered ? [all] : all.map((manifest) => [manifest])) {
      const options = { unfinalizedBlocks: true, needsTimes: ordered || history === "time" };
      const links = own.map((manifest) => ({ manifest, sync: createChainSync(manifest, options, log) }));
      await Promise.all(links.map(({ sync }) => sync.connect()));
      const settings = { timeoutSeconds: 60, queryLimit: 100, storeCacheBytes: scenario.cacheBytes };
      const indexer = startIndexer({ ...settings, chains: links, env: {}, target: database.target, layout });
      indexer.done.catch(() => {});
      nodes.push({
        done: indexer.done,
        stop: () => indexer.stop().then(() => Promise.all(links.map(({ sync }) => sync.close()))),
      });
    }
  }
  async function stir(steps: number) {
    for (let step = 0; step < steps; step++) {
      await sleep(below(40));
      for (const chain of chains) {
        if (below(4) === 0) chain.reorg(1 + below(Math.min(chain.head, chain.finality - 2)), below(2));
        else chain.mine();
      }
    }
  }
  const heights = async () =>
    (await admin.query(`select height::int from ${from}._chains order by ordinal`)).map(({ height }) => height);

  try {
    await prepareSchema(admin, { ...project(manifests), schema: from, history });
    await startNodes(from, manifests);
    await until(async () => (await heights()).every((height, i) => height >= Math.min(chains[i].head, 20) - 4));
    await stir(6);

    const changed = manifests.map(withChangedHandlers);
    let target: { height?: number; chainId?: string; timeMs?: number };
    const attempt = async () => {
      const [reached] = await heights();
      const height = below(2) ? below(reached + 1) : Math.max(0, reached - below(6));
      const targets = [
        {},
        { height, chainId: "1" },
        { height, chainId: "1" },
        { timeMs: chains[0].time(height) * 1000 },
      ];
      target = history === "off" ? {} : targets[below(targets.length)];
      return fork(admin, { from, into, ...target, project: project(changed), openChain: chainOpener() });
    };
    // A reorg can take the source below the chosen block.
    const again = (error) =>
      /indexed only up to/.test(error.message) ? attempt().catch(again) : Promise.reject(error);
    const [forked] = await Promise.all([attempt().catch(again), stir(2)]);
    await Promise.all(nodes.splice(0).map((node) => node.stop()));
    const [{ rollbacks }] = await admin.query(`select coalesce(max(id), 0) as rollbacks from ${into}._rollbacks`);

    await startNodes(into, changed);
    await stir(6);
    const miner = setInterval(() => chains.map((chain) => chain.mine(4)), 40);
    await Promise.all(nodes.map(({ done }) => done)).finally(() => clearInterval(miner));
    // Blocks that a reorg has replaced since the fork get the new handlers too.
    const undone = await admin.query(`select chain_id, to_height::int from ${into}._rollbacks where id > $1`, [
      rollbacks,
    ]);
    const changedAfter = (chainId: string) =>
      Math.min(
        forked.heights.get(chainId),
        ...undone.filter((row) => row.chain_id === chainId).map((row) => row.to_height),
      );
    return {
      chains,
      history,
      isOrdered: ordered,
      endBlock,
      target,
      forked,
      changedAfter,
      from,
      into,
    };
  } finally {
    await Promise.all([...nodes.map((node) => node.stop()), ...servers.map((server) => server.close()), admin.close()]);
  }
}

/** As of a height of the first chain, the rows are those of its blocks up to there and of some first blocks of the others. */
async function expectWholePast(expect, database, schema: string, blocks, endBlock: number) {
  const admin = await connect(database.target);
  const layout = await readLayout(admin, schema);
  const retention = Math.floor(endBlock / 2);
  for (const height of [1, retention, "prune", endBlock - retention, endBlock - 3, endBlock]) {
    if (height === "prune") {
      await admin.transaction((sql) => prune(sql, layout, retention));
      continue;
    }
    const has = (stamp: string) => isCommittedSql(layout, stamp, `${height}::bigint`);
    const steps = await admin.query(`select id, seen from ${schema}.steps where ${has("_block")}`);
    const ids = new Set(steps.map(({ id }) => id));
    const isIn = ({ chainId, events, height: own }) => (chainId === 1 ? own <= height : ids.has(events[0].id));
    const expected = await replay(blocks.filter(isIn), () => 0);
    expect(sorted(steps)).toEqual(sorted(expected.steps));
    const cells = await admin.query(
      `select id, value, "group" from ${schema}.cells where ${has("_block")} union all
       select id, value, "group" from ${schema}._history_cells where ${has("_block")} and not ${has("_end_block")}`,
    );
    expect(sorted(cells)).toEqual(sorted(expected.cells));
  }
  await admin.close();
}

describe.skipIf(!hasPostgres)("a fork at N plus indexing equals a run that changed its code at N", () => {
  let database: Awaited<ReturnType<typeof createDatabase>>;
  beforeAll(async () => {
    log.level = process.env.SIMULATION_LOG ?? "silent";
    database = await createDatabase();
    await database.rows(`create sequence places; create function number_step() returns trigger language plpgsql
      as 'begin new.place := nextval(''public.places''); return new; end'`);
  });
  afterAll(() => database.drop());

  test.concurrent.for(seeds)("seed %i", { timeout: 180_000 }, async (seed, { expect }) => {
    const { chains, history, isOrdered, endBlock, target, forked, changedAfter, from, into } = await runFork(
      seed,
      database,
    );
    const reached = forked.heights.get("1");
    if (target.height !== undefined && chains.length === 1) expect(reached).toBe(target.height);
    if (target.height !== undefined) expect(reached).toBeLessThanOrEqual(target.height);
    for (const chain of target.timeMs === undefined ? [] : chains) {
      const height = forked.heights.get(String(chain.chainId));
      if (height > 0) expect(chain.time(height) * 1000).toBeLessThanOrEqual(target.timeMs);
    }

    // Chains that kept the order of time are cut exactly, however their blocks were grouped into commits.
    if (isOrdered && history === "time") expect(forked.notes.join()).not.toContain("goes back to");

    const steps = await database.rows(`select id, seen from ${into}.steps order by place`);
    const handled = chains.map((chain) => handledBlocks(evm, chain, endBlock));
    const blocks = handled
      .flatMap((chain) => chain.blocks)
      .map((block) =>
        block.height > changedAfter(String(block.chainId))
          ? { ...block, events: block.events.filter(isHandled) }
          : block,
      )
      .filter(({ events }) => events.length > 0);
    expect(steps.map(({ id }) => id).sort()).toEqual(blocks.flatMap(({ events }) => events.map(({ id }) => id)).sort());
    for (const [i, { sources }] of handled.entries()) {
      expect(await database.rows(`select from ${into}._sources where chain_id = $1`, [i + 1])).toHaveLength(sources);
    }

    const place = new Map(steps.map(({ id }, at) => [id, at]));
    const byCommit = (a, b) => place.get(a.events[0].id) - place.get(b.events[0].id);
    const byTime = (a, b) => a.time - b.time || a.chainId - b.chainId || a.height - b.height;
    const expected = await replay(blocks.sort(isOrdered ? byTime : byCommit), (block) =>
      history === "time" ? block.time : block.height,
    );
    expect(sorted(steps)).toEqual(sorted(expected.steps));
    expect(sorted(await database.rows(`select id, value, "group" from ${into}.cells`))).toEqual(sorted(expected.cells));
    expect(sorted(await database.rows(`select id, value from ${into}.notes`))).toEqual(sorted(expected.notes));
    if (history === "time" || (history === "height" && chains.length === 1)) {
      const [since, until] = history === "time" ? ["_since", "_until"] : ["_block", "_end_block"];
      const versions = await database.rows(
        `select id, value, ${since}::float8 as from, null::float8 as to from ${into}.cells
         union all select id, value, ${since}, ${until} from ${into}._history_cells`,
      );
      expect(sorted(versions)).toEqual(sorted(expected.versions));
    }
    if (history === "height" && chains.length > 1) await expectWholePast(expect, database, into, blocks, endBlock);
    await database.rows(`drop schema ${from}, ${into} cascade`);
  });
});
