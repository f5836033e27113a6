import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Catalog } from "../catalog.js";
import { exampleQueries } from "../status/examples.js";
import { HTML_TYPE, send } from "./exchange.js";
import type { Page } from "./pages.js";

/** GraphiQL, whole in one page: it loads nothing from elsewhere. It is large, so it is read only when asked for. */
export function playgroundPage(catalog: Catalog): Page {
  let rendered: { defaultQuery: string | undefined; page: Promise<Buffer> } | undefined;

  async function render(defaultQuery: string | undefined): Promise<Buffer> {
    const { renderGraphiQL } = await import("@graphql-yoga/render-graphiql");
    return promisify(gzip)(renderGraphiQL({ title: "Chainloom", defaultQuery, subscriptionsProtocol: "WS" }));
  }

  return async (response) => {
    const defaultQuery = catalog.served && exampleQueries(catalog.served)[0]?.query;
    if (!rendered || rendered.defaultQuery !== defaultQuery) rendered = { defaultQuery, page: render(defaultQuery) };
    send(response, 200, HTML_TYPE, await rendered.page, [
      "content-encoding",
      "gzip",
      "cache-control",
      "max-age=60",
      "vary",
      "accept",
    ]);
  };
}
