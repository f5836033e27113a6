import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Gate } from "../access/gate.js";
import { REFUSAL_DELAY_MS } from "../access/quota.js";
import type { Catalog } from "../catalog.js";
import { badRequest, statusOf } from "../errors.js";
import type { Metrics } from "../metrics.js";
import type { Engine } from "../request/engine.js";
import { answerPreflight, sendErrors } from "./exchange.js";
import type { GraphqlHandler } from "./graphql.js";
import type { Page } from "./pages.js";
import { REST_PATH, type RestHandler } from "./rest.js";

export interface Routes {
  /** By path, for GET. */
  pages: Record<string, Page>;
  /** What a browser gets at any other path. */
  playground: Page | undefined;
  rest: RestHandler;
  graphql: GraphqlHandler;
}

export interface ListenerParts {
  catalog: Catalog;
  engine: Engine;
  metrics: Metrics;
  gate: Gate | undefined;
}

const METHODS = ["GET", "POST", "HEAD"];
/** Probes need no key and are never limited. */
const PROBES = ["/ready", "/health", "/synced", "/.well-known/apollo/server-health"];

function pageFor({ method, headers }: IncomingMessage, path: string, routes: Routes): Page | undefined {
  if (method === "POST") return undefined;
  return (
    routes.pages[path.replace(/(?<=.)\/$/, "")] ??
    (headers.accept?.includes("text/html") ? routes.playground : undefined)
  );
}

/** Throws a refusal, or says whether the page may show its details. */
function admitToPage(gate: Gate, request: IncomingMessage, page: Page, { pages, playground }: Routes): boolean {
  // These two pages hold no data, and ask for a key themselves.
  if (page === playground || page === pages["/status"]) gate.admitAddress(request);
  else {
    try {
      gate.admit(request);
    } catch (refusal) {
      if (PROBES.some((path) => pages[path] === page)) return false;
      throw refusal;
    }
  }
  return true;
}

export function createListener(routes: Routes, { catalog, engine, metrics, gate }: ListenerParts): RequestListener {
  return async (request: IncomingMessage, response: ServerResponse) => {
    const startedAt = performance.now();
    const { method = "", url = "/" } = request;
    if (method === "OPTIONS") return answerPreflight(request, response);
    const mark = url.indexOf("?");
    const [path, search] = mark < 0 ? [url, ""] : [url.slice(0, mark), url.slice(mark + 1)];
    const isRest = `${path}/`.startsWith(`${REST_PATH}/`);
    const page = isRest ? undefined : pageFor(request, path, routes);
    let stopWatching: (() => void) | undefined;
    try {
      if (!METHODS.includes(method)) {
        response.setHeader("allow", METHODS.join(", "));
        throw badRequest("Use GET or POST.", 405);
      }
      if (page) return await page(response, !gate || admitToPage(gate, request, page, routes));
      const client = gate?.admit(request);
      stopWatching = client && gate?.watch(client, () => response.destroy());
      if (!catalog.served) await catalog.awaitSchema();
      if (isRest) await routes.rest(request, response, path, search, client?.quota);
      else await routes.graphql(request, response, search, client?.quota);
    } catch (error) {
      const { errors } = engine.refuse(error);
      if (statusOf(errors[0]) === 429) await sleep(REFUSAL_DELAY_MS);
      if (response.headersSent) response.destroy();
      else sendErrors(response, errors);
    }
    stopWatching?.();
    metrics.observe(response.statusCode, performance.now() - startedAt);
  };
}
