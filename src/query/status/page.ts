// The status page, as one document that may load nothing but its own data.

import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { HTML_TYPE, NOT_CACHED, send, sendJson } from "../http/exchange.js";
import type { Page } from "../http/pages.js";
import type { StatusReporter } from "./report.js";

interface Assembled {
  html: string;
  policy: string;
}

async function assemble(): Promise<Assembled> {
  // A browser hashes the text after it has turned CRLF into LF.
  const read = async (name: string): Promise<string> =>
    (await readFile(new URL(`../../../assets/status/${name}`, import.meta.url), "utf8")).replaceAll("\r\n", "\n");
  const [frame, style, script] = await Promise.all(["index.html", "style.css", "page.js"].map(read));
  const hash = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  return {
    html: frame.replace("</head>", () => `<style>${style}</style><script type="module">${script}</script></head>`),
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
