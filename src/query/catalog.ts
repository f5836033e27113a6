// Follows the schema in the database, which may not exist yet, and keeps an API that matches it.

import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { GraphQLSchema } from "graphql";
import pLimit from "p-limit";
import { codeOf, messageOf } from "../common/errors.js";
import type { Logger } from "../common/log.js";
import { VERSION } from "../common/version.js";
import { readLayout, standardScalarsSql } from "../database/layout.js";
import { inSchema } from "../database/names.js";
import { resolveName } from "../database/promotions.js";
import type { Reader } from "../database/reader-types.js";
import type { Layout } from "../database/types.js";
import type { UserSql } from "../database/user-sql.js";
import { buildApi } from "./api.js";
import { unavailable, wasCutShort } from "./errors.js";
import { Documents } from "./request/documents.js";
import type { QuerySettings } from "./settings.js";
import { readStatistics } from "./statistics.js";
import type { Api, Statistics } from "./types.js";

/** All that belongs to one state of the schema. */
export interface Served {
  layout: Layout;
  /** Changes with the scalars and the tables, also when they are dropped and made again, but not with the list of chains. */
  generation: string;
  api: Api;
  /** Those that the API compiles by. */
  statistics: Statistics;
  /** The API's, with the project's own views and functions. */
  schema: GraphQLSchema;
  /** The root fields that those add. */
  userFields: string[];
  documents: Documents;
  /** File name to text. */
  namedQueries: Record<string, string>;
}

interface Marks {
  generation: string;
  chains: string[];
}

const POLL_MS = 250;
const STATISTICS_POLL_MS = 30_000;
const MAX_WAIT_MS = 5_000;
const NO_SUCH_TABLE_OR_SCHEMA = ["42P01", "3F000"];
const UNREACHABLE = "The database cannot be reached.";

export class Catalog {
  served: Served | undefined;
  /** Why the last look failed, fit to show to anyone. */
  problem: string | undefined = "The service is starting.";
  readonly #stopping = new AbortController();
  readonly #looks = pLimit(1);
  #extraLook: Promise<void> | undefined;
  #lastLogged = "";
  #statisticsDueAt = 0;
  readonly #reader: Reader;
  readonly #settings: QuerySettings;
  readonly #logger: Logger;

  constructor(
    readonly schemaName: string,
    reader: Reader,
    settings: QuerySettings,
    logger: Logger,
  ) {
    this.#reader = reader;
    this.#settings = settings;
    this.#logger = logger;
  }

  /** Throws what a client should be told while there is nothing to serve. */
  require(): Served {
    if (!this.served) throw unavailable(`${this.problem} Try again shortly.`);
    return this.served;
  }

  /** Never rejects. */
  refresh(): Promise<void> {
    return this.#looks(() => this.#look().catch((error) => this.#noteFailure(error)));
  }

  /** While there is nothing to serve, looks again, so that a request right after the schema's creation is answered. */
  async awaitSchema(): Promise<void> {
    if (this.problem === UNREACHABLE) return;
    this.#extraLook ??= Promise.race([this.refresh(), sleep(MAX_WAIT_MS, undefined, { ref: false })]);
    await this.#extraLook;
    this.#extraLook = undefined;
  }

  async follow(): Promise<void> {
    const { signal } = this.#stopping;
    while (await sleep(POLL_MS, true, { signal }).catch(() => false)) await this.refresh();
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #look(): Promise<void> {
    const serving = this.served?.layout.schema;
    // A stable name can move at any time. The old deployment is served until the new one's API is built.
    const schema = serving === this.schemaName ? serving : await resolveName(this.#reader, this.schemaName);
    const exists = schema === serving || (await readLayout(this.#reader, schema));
    const marks = exists && (await this.#readMarks(schema));
    if (!marks) {
      this.served = undefined;
      this.problem = `No node has created the schema "${this.schemaName}" yet.`;
      this.#logOnce("info", `${this.problem} Waiting for one.`);
      return;
    }
    const isCurrent =
      marks.generation === this.served?.generation && String(marks.chains) === String(this.served.layout.chains);
    if (!isCurrent || (await this.#haveStatisticsChanged())) await this.#load(schema, marks);
    if (!this.served) return;
    this.problem = undefined;
    const { layout } = this.served;
    this.#logOnce(
      "info",
      `Serving the schema "${layout.schema}" (revision ${layout.revision}; chains ${layout.chains.join(", ")})`,
    );
  }

  async #haveStatisticsChanged(): Promise<boolean> {
    if (!this.served || Date.now() < this.#statisticsDueAt) return false;
    return !isDeepStrictEqual(this.served.statistics, await this.#readStatistics(this.served.layout));
  }

  #readStatistics(layout: Layout): Promise<Statistics> {
    this.#statisticsDueAt = Date.now() + STATISTICS_POLL_MS;
    return readStatistics(this.#reader, layout);
  }

  async #readMarks(schema: string): Promise<Marks | undefined> {
    const place = { schema };
    try {
      const [[generation, chains]] = await this.#reader.run(
        `select tableoid || '.' || revision || case when ${standardScalarsSql(place)} then 's' else '' end,
           array_to_json(array(select chain_id from ${inSchema(place, "_chains")} order by ordinal))::text
         from ${inSchema(place, "_schema")}`,
        [],
      );
      return { generation: String(generation), chains: JSON.parse(String(chains)) };
    } catch (error) {
      if (NO_SUCH_TABLE_OR_SCHEMA.includes(codeOf(error) ?? "")) return undefined;
      throw error;
    }
  }

  /** The marks were read first, so a change that comes in between is noticed at the next look. */
  async #load(deployment: string, { generation }: Marks): Promise<void> {
    const [reader, settings, logger] = [this.#reader, this.#settings, this.#logger];
    const layout = await readLayout(reader, deployment);
    if (!layout) return;
    const [{ named_queries, user_sql }] = await reader.query<{
      named_queries: Record<string, string>;
      user_sql: UserSql;
    }>(`select named_queries, user_sql from ${inSchema(layout, "_schema")}`);
    const statistics = await this.#readStatistics(layout);
    const api = buildApi(layout, { ...settings, version: VERSION, timeCheck: reader.timeCheck, statistics });
    let { schema } = api;
    if (user_sql.views.length + user_sql.functions.length > 0) {
      const { addUserSql } = await import("./user-sql/graft.js");
      schema = await addUserSql(schema, { reader, layout, objects: user_sql, settings, logger }).catch((error) => {
        if (wasCutShort(error)) throw error;
        logger.error({ err: error }, "The views and functions of sql/views/ cannot be added to the API");
        return api.schema;
      });
    }
    const generated = api.schema.getQueryType()?.getFields() ?? {};
    const userFields = Object.keys(schema.getQueryType()?.getFields() ?? {}).filter((name) => !generated[name]);
    if (this.served?.generation !== generation) reader.forgetStatements();
    const documents = new Documents(schema, settings);
    this.served = { layout, generation, api, statistics, schema, userFields, documents, namedQueries: named_queries };
  }

  #noteFailure(error: unknown): void {
    if (this.#stopping.signal.aborted || codeOf(error) === "overloaded") return;
    this.problem =
      codeOf(error) === "database-unreachable"
        ? UNREACHABLE
        : "The schema cannot be read. The service's log has the cause.";
    this.#logOnce("error", messageOf(error));
  }

  #logOnce(level: "info" | "error", message: string): void {
    if (message !== this.#lastLogged) this.#logger[level](message);
    this.#lastLogged = message;
  }
}
