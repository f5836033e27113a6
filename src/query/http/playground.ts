import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { joinAssets, readAsset, withHead } from "./assets.js";
import { HTML_TYPE, send } from "./exchange.js";
import type { Page } from "./pages.js";

async function render(): Promise<Buffer> {
  const { css, js, ...bundle } = await import("@graphql-yoga/render-graphiql/graphiql");
  const workers = {
    editorWorkerService: bundle.editorWorkerService,
    json: bundle.jsonWorker,
    graphql: bundle.graphqlWorker,
  };
  const socketPackage = dirname(createRequire(import.meta.url).resolve("graphql-ws/package.json"));
  const [frame, style, socketClient, script] = await Promise.all([
    readAsset("playground/index.html"),
    joinAssets("common/key.css", "playground/style.css"),
    readFile(join(socketPackage, "umd/graphql-ws.min.js"), "utf8"),
    joinAssets("common/dom.js", "common/service.js", "playground/fetcher.js", "playground/page.js"),
  ]);
  const libraries = `<script>const WORKERS = ${JSON.stringify(workers)};\n${socketClient}\n;${js}</script>`;
  const page = withHead(frame, `<style>${css}${style}</style><script type="module">${script}</script>`);
  return promisify(gzip)(page.replace("</body>", () => `${libraries}</body>`));
}

/** GraphiQL, whole in one page that holds no data. It is large, so it is read only when asked for. */
export function playgroundPage(): Page {
  let page: Promise<Buffer> | undefined;
  return async (response) => {
    page ??= render();
    const headers = ["content-encoding", "gzip", "cache-control", "max-age=60", "vary", "accept"];
    send(response, 200, HTML_TYPE, await page, headers);
  };
}
