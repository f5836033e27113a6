import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Catalog } from "../catalog.js";
import { badRequest } from "../errors.js";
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

const METHODS = ["GET", "POST", "HEAD"];

function pageFor({ method, headers }: IncomingMessage, path: string, routes: Routes): Page | undefined {
  if (method === "POST") return undefined;
  return (
    routes.pages[path.replace(/(?<=.)\/$/, "")] ??
    (headers.accept?.includes("text/html") ? routes.playground : undefined)
  );
}

export function createListener(routes: Routes, catalog: Catalog, engine: Engine, metrics: Metrics): RequestListener {
  return async (request: IncomingMessage, response: ServerResponse) => {
    const startedAt = performance.now();
    const { method = "", url = "/" } = request;
    if (method === "OPTIONS") return answerPreflight(request, response);
    const mark = url.indexOf("?");
    const [path, search] = mark < 0 ? [url, ""] : [url.slice(0, mark), url.slice(mark + 1)];
    const isRest = `${path}/`.startsWith(`${REST_PATH}/`);
    const page = isRest ? undefined : pageFor(request, path, routes);
    try {
      if (!METHODS.includes(method)) {
        response.setHeader("allow", METHODS.join(", "));
        throw badRequest("Use GET or POST.", 405);
      }
      if (page) return await page(response);
      if (!catalog.served) await catalog.awaitSchema();
      await (isRest ? routes.rest(request, response, path, search) : routes.graphql(request, response, search));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendErrors(response, engine.refuse(error).errors);
    }
    metrics.observe(response.statusCode, performance.now() - startedAt);
  };
}
