// The status page, as one document that may load nothing but its own data.

import { createHash } from "node:crypto";
import { joinAssets, readAsset, withHead } from "../http/assets.js";
import { HTML_TYPE, NOT_CACHED, send, sendJson } from "../http/exchange.js";
import type { Page } from "../http/pages.js";
import type { StatusReporter } from "./report.js";

interface Assembled {
  html: string;
  policy: string;
}

async function assemble(): Promise<Assembled> {
  const [frame, style, script] = await Promise.all([
    readAsset("status/index.html"),
    joinAssets("status/style.css", "common/key.css"),
    joinAssets("common/dom.js", "common/service.js", "status/format.js", "status/chain-card.js", "status/page.js"),
  ]);
  const hash = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  return {
    html: withHead(frame, `<style>${style}</style><script type="module">${script}</script>`),
    policy: `default-src 'none'; connect-src 'self'; img-src data:; style-src ${hash(style)}; script-src ${hash(script)}`,
  };
}

export function statusPages(reporter: StatusReporter): Record<string, Page> {
  let assembled: Promise<Assembled> | undefined;
  return {
    "/status": async (response) => {
      assembled ??= assemble();
      const { html, policy } = await assembled;
      send(response, 200, HTML_TYPE, html, ["content-security-policy", policy, ...NOT_CACHED]);
    },
    "/status.json": async (response) => sendJson(response, 200, await reporter.report()),
  };
}
