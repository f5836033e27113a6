// How many GraphQL requests are answered in a second, shape by shape.
import assert from "node:assert";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import pg from "pg";
import { from as copyFrom } from "pg-copy-streams";
import { seededRandom } from "../../test/support/chain.js";
import { freePort } from "../../test/support/postgres-server.js";
import { rowsAt, type TransferRow } from "../chains.js";
import { databaseUrl } from "../contenders/types.js";
import { geometricMean } from "../statistics.js";
import { type Api, type Outcome, secondsSince, type Trial } from "../trial.js";
import { startMining } from "./head.js";
import { SHAPES, type Shape } from "./query-shapes.js";

const CLIENTS = 8;
const SECONDS_PER_SHAPE = 2;
/** Services that are compared take turns this often, so that a change in the machine's speed meets both. */
const TURNS = 8;
const SUBJECTS = 20_000;
const OLD_SHARE = 0.01;
const CHECKED_ANSWERS = 10;
/** Every request is counted, and none is refused. */
const PUBLIC_FLAGS = ["--rate-limit=1000000", "--compression"];

/** The chain's transfers, and each account's state after each block that changed it. */
async function loadReference(trial: Trial): Promise<void> {
  const {
    chains: [chain],
    setup: { dataset },
  } = trial;
  function* lines(): Generator<string> {
    for (let height = 1; height <= chain.head; height++) {
      yield rowsAt(dataset, chain, height)
        .map((row) => `${Object.values(row).join("\t")}\n`)
        .join("");
    }
  }
  await trial.query(`
    set maintenance_work_mem = '512MB'; set work_mem = '256MB';
    create schema reference;
    create unlogged table reference.transfers (
      id text, chain int, height int, time numeric, hash text, sender text, recipient text, value numeric, log_index int
    )`);
  const client = new pg.Client(databaseUrl(trial.postgres.port));
  await client.connect();
  await pipeline(Readable.from(lines()), client.query(copyFrom("copy reference.transfers from stdin")));
  await client.end();
  await trial.query(`
    create unlogged table reference.versions as
      select party.id, height, lead(height) over life as until, sum(sum(amount)) over life as balance, sum(count(*)) over life as transfers
      from reference.transfers, lateral (values (sender, -value), (recipient, value)) party (id, amount)
      group by party.id, height window life as (partition by party.id order by height);
    create index on reference.versions (id, height);
    create index on reference.transfers (height);
    analyze reference.transfers, reference.versions`);
}

/** SubQuery would index for many minutes. So it only makes its tables, and gets the rows that it would have stored. */
async function fillSubquery(trial: Trial): Promise<void> {
  const {
    chains: [chain],
    setup: { history },
  } = trial;
  await trial.until(() => trial.has(rowsAt(trial.setup.dataset, chain, 1)[0]));
  await trial.stopAll();
  const indexes = await trial.query(`
    select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as definition from pg_index
    where indrelid in ('app.transfers'::regclass, 'app.accounts'::regclass) and not indisunique`);
  const versionColumns = history ? ", _id, _block_range" : "";
  const version = (until: string): string => (history ? `, gen_random_uuid(), int8range(height, ${until})` : "");
  await trial.query(`
    set local session_replication_role = replica;
    truncate app.transfers, app.accounts;
    ${indexes.map(({ name }) => `drop index ${name};`).join("")}
    insert into app.accounts (id, balance, transfer_count ${versionColumns})
      select id, balance, transfers ${version("until")} from reference.versions ${history ? "" : "where until is null"};
    insert into app.transfers (id, chain_id, block_number, timestamp, tx_hash, from_id, to_id, value, details ${versionColumns})
      select id, chain, height, time, hash, sender, recipient, value, jsonb_build_object('logIndex', log_index, 'earlier', 0)
        ${version("null")} from reference.transfers;
    ${indexes.map(({ definition }) => `${definition};`).join("")}
    update app._metadata set value = '${chain.head}' where key = 'lastProcessedHeight';
    update app._metadata set value = '"[]"' where key = 'unfinalizedBlocks'`);
}

function send(trial: Trial, shape: Shape, row: TransferRow, api: Api): Promise<unknown> {
  const variables = shape.variables(row);
  if (!shape.inlined) return trial.ask(shape.query, variables, api);
  return trial.ask(
    shape.query.replace(/^query \(.*?\)/, "").replace(/\$(\w+)/g, (_, name) => JSON.stringify(variables[name])),
    undefined,
    api,
  );
}

async function requestsPerSecond(request: () => Promise<unknown>, seconds: number): Promise<number> {
  const startedAt = performance.now();
  let answered = 0;
  async function client(): Promise<void> {
    for (; secondsSince(startedAt) < seconds; answered++) await request();
  }
  await Promise.all(Array.from({ length: CLIENTS }, client));
  return answered / secondsSince(startedAt);
}

/** The service that is measured is first. A public one is followed by a plain one, to compare it with. */
async function startServices(trial: Trial, isPublic: boolean): Promise<Api[]> {
  const service = trial.deployment.queryService;
  const apis: Api[] = [{ port: trial.apiPort }];
  trial.start(service);
  if (service && isPublic) {
    const api = { port: await freePort(), key: "benchmark-key" };
    trial.start({
      ...service,
      args: [...service.args, `--port=${api.port}`, `--api-keys=${api.key}`, ...PUBLIC_FLAGS],
    });
    apis.unshift(api);
  }
  for (const api of apis) await trial.until(async () => Boolean(await trial.ask("{ __typename }", undefined, api)));
  return apis;
}

/** A sample of each shape's answers is compared in full before the clock starts. Under load, any error fails the run. */
export async function queries(trial: Trial, { whileIndexing = false, isPublic = false } = {}): Promise<Outcome> {
  const {
    chains: [chain],
    setup: { dataset, history },
    options,
  } = trial;
  await loadReference(trial);
  trial.startIndexers();
  await (options.isPeer ? fillSubquery(trial) : trial.untilIndexed());
  await trial.stopAll("SIGTERM");
  await trial.check();

  const random = seededRandom(chain.seed);
  const below = (size: number): number => Math.floor(random() * size);
  const subjectsUpTo = (height: number): TransferRow[] =>
    Array.from({ length: SUBJECTS }, () => rowsAt(dataset, chain, 1 + below(height))[below(dataset.perBlock)]);
  const subjects = subjectsUpTo(chain.head);
  const oldSubjects = history ? subjectsUpTo(chain.head * OLD_SHARE) : [];
  const subjectsOf = ({ isOld }: Shape): TransferRow[] => (isOld ? oldSubjects : subjects);
  const shapes = Object.entries(SHAPES).filter(
    ([, { needsHistory, skipsPeers }]) => (history || !needsHistory) && !(options.isPeer && skipsPeers),
  );
  await trial.query("vacuum analyze");
  const apis = await startServices(trial, isPublic);
  for (const [name, shape] of shapes) {
    for (const row of subjectsOf(shape).slice(0, CHECKED_ANSWERS)) {
      const [{ data }] = await trial.query(`select ${shape.answer(row)} as data`);
      assert.deepStrictEqual(
        await send(trial, shape, row, apis[0]),
        data,
        `A wrong answer to "${name}" about ${row.id}.`,
      );
    }
  }
  await trial.query("drop schema reference cascade; checkpoint");

  const stopMining = whileIndexing ? startMining(trial) : undefined;
  const rates = apis.map((): Record<string, number> => ({}));
  try {
    if (whileIndexing) {
      // Without history SubQuery indexes only final blocks, and will not start ahead of them.
      chain.mine(chain.finality + 1);
      trial.startIndexers();
      await trial.until(() => trial.has(rowsAt(dataset, chain, dataset.blocks + 1)[0]));
    }
    const seconds = SECONDS_PER_SHAPE * Math.min(1, Math.max(0.1, options.scale));
    let sent = 0;
    for (const [name, shape] of shapes) {
      const rateOf = (api: Api, during: number): Promise<number> =>
        requestsPerSecond(() => send(trial, shape, subjectsOf(shape)[sent++ % SUBJECTS], api), during);
      for (const api of apis) await rateOf(api, seconds / 2);
      const [figure, turns] = [`${name}PerSecond`, isPublic ? TURNS : 1];
      for (let turn = 0; turn < turns; turn++) {
        for (const [at, api] of apis.entries())
          rates[at][figure] = (rates[at][figure] ?? 0) + (await rateOf(api, seconds / turns)) / turns;
      }
    }
  } finally {
    stopMining?.();
  }
  await trial.stopAll();
  if (whileIndexing) await trial.check({ cutOff: true });
  const usual = shapes.flatMap(([name, { isExtra }]) => (isExtra ? [] : `${name}PerSecond`));
  const [mean, plainMean] = rates.map((each) => geometricMean(usual.map((figure) => each[figure])));
  return { figures: { requestsPerSecond: mean, ...(isPublic && { shareOfPlain: mean / plainMean }), ...rates[0] } };
}
