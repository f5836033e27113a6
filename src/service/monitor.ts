// A node's HTTP endpoints: readiness, health, progress, metrics and rewinds.

import { createHash, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import { messageOf } from "../common/errors.js";
import { listen } from "../common/listen.js";
import { log } from "../common/log.js";
import { hideSecrets } from "../common/secrets.js";
import { VERSION } from "../common/version.js";
import { familyEntry } from "../families/index.js";
import { describeTrouble, type IndexingReport, lagOf } from "./report.js";

export interface MonitorSettings {
  host: string;
  /** The default is the first free one from 3000. */
  port?: number;
  /** Without it, `/admin` is closed. */
  adminToken?: string;
}

export interface Monitored {
  isReady(): boolean;
  /** Undefined once every chain of the schema has caught up, whichever node indexes it. */
  whyNotSynced(): Promise<string | undefined>;
  reports(): IndexingReport[];
  rewind(chainId: string, height: number): Promise<number>;
}

interface Answer {
  status: number;
  /** An object is sent as JSON. */
  body?: string | object;
  headers?: Record<string, string>;
}

/** Returns the function that closes the server. */
export async function serveMonitor(settings: MonitorSettings, node: Monitored): Promise<() => void> {
  const server = createServer(async (request, response) => {
    const { status, body = "", headers } = await route(request, settings, node).catch(failure);
    const isText = typeof body === "string";
    response.writeHead(status, {
      "content-type": isText ? "text/plain; charset=utf-8" : "application/json",
      ...headers,
    });
    response.end(hideSecrets(isText ? body : JSON.stringify(body)));
  });
  log.info(`Health and metrics are at ${await listen(server, settings.host, settings.port)}`);
  return () => server.close().closeAllConnections();
}

function refusal(status: number, error: string, headers?: Answer["headers"]): Answer {
  return { status, body: { status, error }, headers };
}

function failure(error: unknown): Answer {
  return refusal(500, messageOf(error));
}

async function route(request: IncomingMessage, settings: MonitorSettings, node: Monitored): Promise<Answer> {
  const url = URL.parse(request.url ?? "", "http://node");
  switch (url?.pathname.replace(/\/$/, "")) {
    case "/ready":
      return node.isReady() ? { status: 200 } : refusal(503, "The schema is not ready yet.");
    case "/synced": {
      const reason = await node.whyNotSynced().catch(() => "The database cannot be read.");
      return { status: reason ? 503 : 200, body: { synced: !reason, reason } };
    }
    case "/health": {
      const trouble = describeTrouble(node.reports());
      return trouble ? refusal(500, trouble) : { status: 200 };
    }
    case "/meta":
      return { status: 200, body: meta(node.reports()) };
    case "/metrics": {
      const { renderMetrics, METRICS_TYPE } = await import("./metrics.js");
      return { status: 200, body: await renderMetrics(node.reports()), headers: { "content-type": METRICS_TYPE } };
    }
    case "/admin/rewind":
      return checkAdmin(request, settings) ?? rewind(url?.searchParams ?? new URLSearchParams(), node);
    default:
      return refusal(
        404,
        "This is an indexing node. It has /ready, /synced, /health, /meta, /metrics and /admin/rewind.",
      );
  }
}

/** SubQuery's keys describe the first chain. */
function meta(chains: IndexingReport[]): object {
  const first = chains.at(0);
  return {
    currentProcessingHeight: first?.height,
    currentProcessingTimestamp: first?.advancedAt,
    targetHeight: first?.targetHeight,
    bestHeight: first?.headHeight,
    indexerNodeVersion: VERSION,
    uptime: process.uptime(),
    processedBlockCount: first?.blocks,
    apiConnected: !first?.headUnknown && (first?.sync.endpoints.some(({ healthy }) => healthy) ?? false),
    usingDictionary: false,
    chain: first?.chainId,
    specName: familyEntry(first?.family).name,
    genesisHash: first?.genesisHash,
    chains: chains.map(({ family: _, ...chain }) => ({ ...chain, lag: lagOf(chain) })),
  };
}

function checkAdmin({ method, headers }: IncomingMessage, { adminToken }: MonitorSettings): Answer | undefined {
  if (!adminToken) return refusal(403, "/admin is closed. Start the node with CHAINLOOM_ADMIN_TOKEN set to open it.");
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const given = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
  if (!timingSafeEqual(digest(given), digest(adminToken))) {
    return refusal(401, 'Send the token as "Authorization: Bearer <token>".', { "www-authenticate": "Bearer" });
  }
  return method === "POST" ? undefined : refusal(405, "Use POST.", { allow: "POST" });
}

async function rewind(parameters: URLSearchParams, node: Monitored): Promise<Answer> {
  if (!node.isReady()) return refusal(503, "The schema is not ready yet.");
  const chainIds = node.reports().map(({ chainId }) => chainId);
  const chainId = parameters.get("chainId") ?? (chainIds.length === 1 ? chainIds[0] : "");
  if (!chainIds.includes(chainId)) return refusal(400, `Give ?chainId= as one of ${chainIds.join(", ")}.`);
  const text = parameters.get("height") ?? "";
  if (!/^\d{1,15}$/.test(text)) return refusal(400, "Give ?height= as the number of the last block to keep.");
  const height = Number(text);
  try {
    const reached = await node.rewind(chainId, height);
    return {
      status: 200,
      body: { success: true, height: reached, message: `Chain ${chainId} was rewound to ${reached}.` },
    };
  } catch (error) {
    return { status: 500, body: { success: false, height, message: messageOf(error) } };
  }
}
