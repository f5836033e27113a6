// One contender in one scenario, with its own database, endpoints and project.

import { closeSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliDecompressSync } from "node:zlib";
import pg from "pg";
import { request } from "undici";
import { serveBulk } from "../test/support/bulk-server.js";
import { type TestChain, word } from "../test/support/chain.js";
import { freePort, startPostgresServer } from "../test/support/postgres-server.js";
import { type RpcCall, type RpcServer, type ServerOptions, serveChain } from "../test/support/rpc-server.js";
import { traceMethods } from "../test/support/trace-node.js";
import { balanceAt, type Dataset, isSubstrate, lastRow, type TransferRow } from "./chains.js";
import {
  type BulkService,
  type Contender,
  type Deployment,
  databaseUrl,
  type Job,
  type Query,
} from "./contenders/types.js";
import { cosmosProtocol } from "./cosmos.js";
import { checkRows } from "./oracle.js";
import { type Command, Process } from "./processes.js";
import { substrateProtocol } from "./substrate.js";

const PATIENCE_MS = 600_000;
const INDEX_POLL_MS = 50;
const TRACE_METHODS = ["trace_filter", "trace_block", "debug_traceBlockByNumber", "debug_traceBlockByHash"];

export interface Outcome {
  figures: Record<string, number>;
  /** It was stopped at the time limit, and its rate is that of the rows that it had stored. */
  cutOff?: boolean;
}

export interface Endpoint extends ServerOptions {
  /** It goes away for good once it has been sent so many calls. */
  diesAfterCalls?: number;
}

/** A query service. With a key, the client also accepts compressed answers. */
export interface Api {
  port: number;
  key?: string;
}

export interface Setup extends Pick<Job, "history" | "pglite" | "oneProcess" | "entities"> {
  dataset: Dataset;
  endpoints: Endpoint[];
  /** A mock of this service is as far away as the first endpoint. */
  bulk?: BulkService;
  webSocket?: boolean;
}

export interface TrialOptions {
  contender: Contender;
  /** Chainloom is never cut off. */
  isPeer: boolean;
  limitSeconds: number;
  scale: number;
  logFile: string;
}

export class Trial {
  readonly servers: RpcServer[] = [];
  /** How long each step of the build took. */
  readonly stepSeconds: Record<string, number> = {};
  /** When chain data was first asked for. */
  firstDataAt?: number;
  readonly #processes: Process[] = [];
  readonly #bulkServers: { close(): void }[] = [];
  readonly #log: number;
  readonly #pool: pg.Pool;
  #deployment?: Deployment;

  private constructor(
    readonly setup: Setup,
    readonly chains: TestChain[],
    readonly options: TrialOptions,
    readonly postgres: Awaited<ReturnType<typeof startPostgresServer>>,
    readonly apiPort: number,
  ) {
    this.#log = openSync(options.logFile, "w");
    this.#pool = new pg.Pool({ connectionString: databaseUrl(postgres.port), max: 1, idleTimeoutMillis: 0 });
    // A scenario may restart the server.
    this.#pool.on("error", () => undefined);
  }

  static async create(setup: Setup, chains: TestChain[], options: TrialOptions): Promise<Trial> {
    return new Trial(setup, chains, options, await startPostgresServer({ durable: true }), await freePort());
  }

  get deployment(): Deployment {
    if (!this.#deployment) throw new Error("The project has not been deployed.");
    return this.#deployment;
  }

  readonly query: Query = async (text, values) => (await this.#pool.query(text, values)).rows;

  /** Serves the chains, then writes and builds the contender's project. */
  async deploy(): Promise<void> {
    const { dataset, endpoints, webSocket, history, pglite, oneProcess, entities } = this.setup;
    const chains: Job["chains"] = [];
    for (const chain of this.chains) {
      const servers = await Promise.all(endpoints.map((endpoint) => this.#serve(chain, endpoint)));
      const urls = servers.map(({ url, wsUrl }) => (webSocket ? wsUrl : url));
      const bulk = await this.#serveBulk(chain);
      chains.push({ chainId: chain.chainId, urls, bulk, endBlock: dataset.liveBlockTime ? undefined : dataset.blocks });
    }
    const ports = { databasePort: this.postgres.port, apiPort: this.apiPort };
    this.#deployment = await this.options.contender.deploy({
      workload: dataset.workload,
      chains,
      history,
      pglite,
      oneProcess,
      entities,
      ...ports,
    });
    if (this.deployment.sql) await this.query(this.deployment.sql);
    for (const [name, command] of Object.entries(this.deployment.steps)) {
      const startedAt = performance.now();
      await this.start(command).succeeds();
      this.stepSeconds[name] = secondsSince(startedAt);
    }
  }

  start(command: Command | undefined): Process {
    if (!command) throw new Error("This contender has no command for this scenario.");
    const started = new Process(command, this.#log);
    this.#processes.push(started);
    return started;
  }

  startIndexers(): Process[] {
    return this.deployment.indexers.map((command) => this.start(command));
  }

  async stopAll(signal?: NodeJS.Signals): Promise<void> {
    await Promise.all(this.#processes.splice(0).map((each) => each.stop(signal)));
  }

  /** A condition that throws is not met: tables and servers appear only some time after a start. */
  async until(condition: () => Promise<boolean>, everyMs = 20): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS * Math.max(1, this.options.scale);
    for (; ; await sleep(everyMs)) {
      const alive = this.#processes.some(({ running }) => running);
      if (await condition().catch(() => false)) return;
      if (!alive || performance.now() > deadline) throw new Error("It ended or stalled before its work was done.");
    }
  }

  async has({ id, value }: TransferRow, { transfers } = this.deployment.tables): Promise<boolean> {
    return (await this.query(`select from ${transfers} where id = '${id}' and value = ${value}`)).length > 0;
  }

  async serves({ id, value }: TransferRow): Promise<boolean> {
    const data = await this.ask("query ($id: String!) { transfer(id: $id) { value } }", { id });
    return (data as { transfer?: { value: string } }).transfer?.value === String(value);
  }

  /** Whether the last row of every chain, as the chains are now, is stored. */
  caughtUp(tables = this.deployment.tables): () => Promise<boolean> {
    const rows = this.chains.map((chain) => lastRow(this.setup.dataset, chain));
    const isStored = (row: TransferRow): Promise<boolean> =>
      this.setup.pglite ? this.serves(row) : this.has(row, tables);
    return async () => (await Promise.all(rows.map(isStored))).every(Boolean);
  }

  /** Waits for the last row of every chain, and then for the indexes that the backfill has left to its end. */
  async untilIndexed(): Promise<void> {
    await this.until(this.caughtUp());
    const { hasEveryIndex } = this.deployment;
    if (hasEveryIndex && !this.setup.pglite) await this.until(() => hasEveryIndex(this.query), INDEX_POLL_MS);
  }

  async ask(query: string, variables?: object, { port, key }: Api = { port: this.apiPort }): Promise<unknown> {
    // `fetch` costs more than a quick server does, and would hide the difference.
    const asPublic = key && { authorization: `Bearer ${key}`, "accept-encoding": "gzip, deflate, br, zstd" };
    const { statusCode, headers, body } = await request(`http://127.0.0.1:${port}/`, {
      method: "POST",
      headers: { "content-type": "application/json", ...asPublic },
      body: JSON.stringify({ query, variables }),
    });
    const { data, errors } = (
      headers["content-encoding"]
        ? JSON.parse(String(brotliDecompressSync(await body.bytes(), { chunkSize: 4_000 })))
        : await body.json()
    ) as { data?: unknown; errors?: unknown };
    if (errors || !data) throw new Error(`The API answered ${statusCode}: ${JSON.stringify(errors)}`);
    return data;
  }

  /** Returns the number of transfers, or throws if any row is wrong. */
  check({ query = this.query, tables = this.deployment.tables, cutOff = false } = {}): Promise<number> {
    return checkRows(query, tables, this.setup.dataset, this.chains, cutOff);
  }

  resetTraffic(): void {
    this.firstDataAt = undefined;
    for (const server of this.servers) server.resetStats();
  }

  traffic(figure: "calls" | "refused"): number {
    return this.servers.reduce((sum, { stats }) => sum + stats[figure], 0);
  }

  /** Leaves no process or database behind. It does not wait, so it can run as the process exits. */
  destroy(): void {
    void this.stopAll();
    void this.#pool.end();
    for (const server of [...this.servers, ...this.#bulkServers]) void server.close();
    this.postgres.remove();
    closeSync(this.#log);
  }

  async #serveBulk(chain: TestChain): Promise<Job["chains"][number]["bulk"]> {
    const { bulk, endpoints, dataset } = this.setup;
    if (!bulk) return undefined;
    const server = await serveBulk(chain, {
      latencyMs: endpoints[0].latencyMs,
      intercept: () => {
        this.firstDataAt ??= performance.now();
        return undefined;
      },
    });
    server.prerender(dataset.blocks);
    this.#bulkServers.push(server);
    return { [bulk]: server.urls[bulk] };
  }

  async #serve(
    chain: TestChain,
    { diesAfterCalls = Number.POSITIVE_INFINITY, ...endpoint }: Endpoint,
  ): Promise<RpcServer> {
    const asksForData = ({ method, params }: RpcCall): boolean =>
      [
        "eth_getLogs",
        "blockchain",
        "block_results",
        "state_queryStorageAt",
        "state_getStorage",
        "state_getStorageAt",
      ].includes(method) ||
      (method === "eth_getBlockByNumber" && Number(params[0]) > 1 && Number(params[0]) < this.setup.dataset.blocks);
    const traces =
      this.setup.dataset.workload === "traces" ? traceMethods(chain, { methods: TRACE_METHODS }) : undefined;
    for (let height = 1; traces && height <= this.setup.dataset.blocks; height++) traces.render(height);
    const server: RpcServer = await serveChain(chain, {
      ...endpoint,
      override: traces?.answer,
      protocol:
        this.setup.dataset.workload === "cosmos"
          ? cosmosProtocol(chain)
          : isSubstrate(this.setup.dataset.workload)
            ? await substrateProtocol(chain)
            : undefined,
      call: ({ data }, height) => word(balanceAt(data, height)),
      intercept: ({ calls }) => {
        if (this.firstDataAt === undefined && calls.some(asksForData)) this.firstDataAt = performance.now();
        if (server.stats.calls > diesAfterCalls) void server.close();
        return undefined;
      },
    });
    this.servers.push(server);
    return server;
  }
}

export const secondsSince = (start: number): number => (performance.now() - start) / 1000;
