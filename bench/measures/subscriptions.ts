// How long after a commit its events reach many subscribers, each with a filter of its own.
import assert from "node:assert";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { accountAddress } from "../../test/support/chain.js";
import { lastRow, rowsAt, type TransferRow } from "../chains.js";
import { median, percentile } from "../statistics.js";
import type { Outcome, Trial } from "../trial.js";

const SUBSCRIPTIONS = 5_000;
const SUBSCRIPTIONS_PER_SOCKET = 10;
const BLOCKS = 40;
const WARM_UP_BLOCKS = 5;
const PAUSE_MS = 250;
const QUERY = `subscription ($filter: TransferFilter) {
  transfers(filter: $filter) { id cursor mutation_type _entity { blockNumber fromId toId value } }
}`;

interface Filter {
  filter: object;
  passes(row: TransferRow): boolean;
}

/** Each watches one account, in one of three ways. */
export function accountFilter(n: number): Filter {
  const account = accountAddress(n);
  const is = { equalTo: account };
  return [
    { filter: { toId: is }, passes: ({ to }: TransferRow) => to === account },
    {
      filter: { or: [{ fromId: is }, { toId: is }] },
      passes: ({ from, to }: TransferRow) => [from, to].includes(account),
    },
    {
      filter: { fromId: is, value: { greaterThan: String(n) } },
      passes: ({ from, value }: TransferRow) => from === account && value > n,
    },
  ][n % 3];
}

/** Nearly every transfer passes every one of these. */
export function thresholdFilter(n: number): Filter {
  return { filter: { value: { greaterThan: String(n) } }, passes: ({ value }) => value > n };
}

async function subscribe(
  trial: Trial,
  filters: Filter[],
  heard: [at: number, message: Buffer][],
): Promise<WebSocket[]> {
  const sockets: WebSocket[] = [];
  for (const [n, { filter }] of filters.entries()) {
    if (n % SUBSCRIPTIONS_PER_SOCKET === 0) {
      const socket = new WebSocket(`ws://127.0.0.1:${trial.apiPort}`, "graphql-transport-ws");
      await once(socket, "open");
      socket.send('{"type":"connection_init"}');
      await once(socket, "message");
      sockets.push(socket.on("message", (message: Buffer) => heard.push([Date.now(), message])));
    }
    sockets
      .at(-1)
      ?.send(JSON.stringify({ id: String(n), type: "subscribe", payload: { query: QUERY, variables: { filter } } }));
  }
  await trial.until(async () => {
    const metrics = await (await fetch(`http://127.0.0.1:${trial.apiPort}/metrics`)).text();
    return heard.length > 0 || metrics.includes(`chainloom_query_subscriptions ${filters.length}\n`);
  });
  assert(heard.length === 0, `A subscription was refused: ${heard[0]?.[1]}`);
  return sockets;
}

/** Times run from the commit's last statements, by the database's clock. Every event is checked afterwards. */
export async function subscriptions(trial: Trial, filterOf: (n: number) => Filter): Promise<Outcome> {
  const {
    chains: [chain],
    setup: { dataset },
  } = trial;
  const scale = Math.min(1, trial.options.scale);
  trial.startIndexers();
  trial.start(trial.deployment.queryService);
  await trial.until(() => trial.serves(lastRow(dataset, chain)));
  const filters = Array.from({ length: Math.ceil(SUBSCRIPTIONS * scale) }, (_, n) => filterOf(n));
  const heard: [number, Buffer][] = [];
  const sockets = await subscribe(trial, filters, heard);

  const expected: string[] = [];
  let untimed = 0;
  for (let block = 0; block < WARM_UP_BLOCKS + Math.max(5, BLOCKS * scale); block++) {
    if (block === WARM_UP_BLOCKS) untimed = heard.length;
    for (const row of rowsAt(dataset, chain, chain.head + 1)) {
      for (const [n, { passes }] of filters.entries()) if (passes(row)) expected.push(`${n} ${row.id} ${row.value}`);
    }
    chain.mine();
    await trial.until(async () => heard.length >= expected.length);
    await sleep(PAUSE_MS);
  }
  for (const socket of sockets) socket.terminate();

  const commits = await trial.query("select number, extract(epoch from made_at) * 1000 as at from app._feed");
  const madeAt = new Map(commits.map(({ number, at }) => [Number(number), Number(at)]));
  const events = heard.map(([at, message]) => {
    const { id: n, payload } = JSON.parse(String(message));
    const { id, cursor, _entity } = payload.data?.transfers ?? assert.fail(String(message));
    return { text: `${n} ${id} ${_entity.value}`, delay: at - Number(madeAt.get(Number.parseInt(cursor, 10))) };
  });
  assert.deepStrictEqual(events.map(({ text }) => text).sort(), expected.sort(), "The events are wrong.");
  const delays = events.slice(untimed).map(({ delay }) => delay);
  return { figures: { p99DelayMs: percentile(delays, 0.99), medianDelayMs: median(delays), events: delays.length } };
}
