// The query service: GraphQL, REST and the status page over one schema. It needs nothing but the database.

import { listen } from "../common/listen.js";
import { type Logger, log } from "../common/log.js";
import { createReader } from "../database/reader.js";
import type { DatabaseTarget } from "../database/types.js";
import { openGate } from "./access/gate.js";
import { Catalog } from "./catalog.js";
import { requestError } from "./errors.js";
import { sendErrors } from "./http/exchange.js";
import { createGraphqlHandler } from "./http/graphql.js";
import { createListener } from "./http/listener.js";
import { operationsPages } from "./http/pages.js";
import { playgroundPage } from "./http/playground.js";
import { createRestHandler } from "./http/rest.js";
import { createHttpServer } from "./http/server.js";
import { serveWebSockets } from "./http/websocket.js";
import { createMemory } from "./memory.js";
import { createMetrics } from "./metrics.js";
import { Engine } from "./request/engine.js";
import { DEFAULT_SETTINGS, type QuerySettings } from "./settings.js";
import { statusPages } from "./status/page.js";
import { StatusReporter } from "./status/report.js";
import { Subscriptions } from "./subscriptions/subscriptions.js";

export interface QueryServiceOptions extends Partial<QuerySettings> {
  target: DatabaseTarget;
  schema: string;
  /** Loopback unless given. */
  host?: string;
  /** 0 takes any free port. Without one, the first that is free from 3000 on. */
  port?: number;
  logger?: Logger;
}

export interface QueryService {
  /** Without a slash at the end. */
  url: string;
  /** With `metricsPort`. */
  metricsUrl?: string;
  /** Picks up a change of the schema now, rather than within a moment. */
  refresh(): Promise<void>;
  /** Gives the requests under way a few seconds to finish. */
  close(): Promise<void>;
}

/** Starts whether or not the database and the schema are there yet, and answers 503 until they are. */
export async function startQueryService(options: QueryServiceOptions): Promise<QueryService> {
  const { target, schema, host = "127.0.0.1", port, logger = log, ...chosen } = options;
  const given = Object.entries(chosen).filter(([, value]) => value !== undefined);
  const settings: QuerySettings = { ...DEFAULT_SETTINGS, ...Object.fromEntries(given) };
  // The playground needs introspection.
  if (settings.namedQueriesOnly) settings.playground = false;

  const gate = await openGate(settings, logger);
  const memory = createMemory(settings);
  const reader = createReader(target, settings);
  const catalog = new Catalog(schema, reader, settings, logger);
  const subscriptions = new Subscriptions(reader, catalog, settings, memory);
  const engine = new Engine({ catalog, reader, subscriptions, settings, logger });
  const metrics = createMetrics(engine, reader, subscriptions, catalog, memory);
  const reporter = new StatusReporter(catalog, reader, settings.playground);
  const pages = { ...operationsPages(catalog, reader, metrics), ...statusPages(reporter) };
  const metricsPage = pages["/metrics"];
  const metricsServer = createHttpServer((_request, response) => metricsPage(response, true), settings, memory);
  const elsewhere = requestError("The metrics have a port of their own (--metrics-port).", "NOT_FOUND", 404);
  if (settings.metricsPort !== undefined) pages["/metrics"] = (response) => sendErrors(response, [elsewhere]);
  const routes = {
    pages,
    playground: settings.playground ? playgroundPage() : undefined,
    rest: createRestHandler(engine, catalog, settings, logger),
    graphql: createGraphqlHandler(engine, settings),
  };
  const listener = createListener(routes, { catalog, engine, metrics, gate });
  const { server, drain } = createHttpServer(listener, settings, memory);
  const closeWebSockets = serveWebSockets(server, { engine, settings, memory, gate });

  async function close(): Promise<void> {
    catalog.stop();
    reporter.stop();
    gate?.keys?.stop();
    closeWebSockets();
    subscriptions.close();
    await Promise.all([drain(), metricsServer.drain()]);
    await reader.close();
  }

  try {
    await catalog.awaitSchema();
    const { metricsPort } = settings;
    const metricsUrl = metricsPort === undefined ? undefined : await listen(metricsServer.server, host, metricsPort);
    const url = await listen(server, host, port);
    void catalog.follow();
    void reporter.follow();
    return { url, metricsUrl, refresh: () => catalog.refresh(), close };
  } catch (error) {
    await close();
    throw error;
  }
}
