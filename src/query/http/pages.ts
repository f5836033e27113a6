// The fixed paths for probes and monitoring.

import type { ServerResponse } from "node:http";
import { VERSION } from "../../common/version.js";
import type { Reader } from "../../database/reader-types.js";
import { whyNotSynced } from "../../database/synced.js";
import type { Catalog } from "../catalog.js";
import { readChainReports } from "../health.js";
import type { Metrics } from "../metrics.js";
import { NOT_CACHED, send, sendJson } from "./exchange.js";

/** A probe is also served to a client that was not admitted, and then shows nothing about the chains. */
export type Page = (response: ServerResponse, isAdmitted: boolean) => void | Promise<void>;

export function operationsPages(catalog: Catalog, reader: Reader, metrics: Metrics): Record<string, Page> {
  const probe = (response: ServerResponse, body: object): void => sendJson(response, catalog.problem ? 503 : 200, body);
  const chains = async (): Promise<object[]> =>
    catalog.problem ? [] : readChainReports(reader, catalog.require().layout);
  /** Probes are never limited, so those that come together share one statement. */
  let syncCheck: Promise<string | undefined> | undefined;
  function checkSynced(): Promise<string | undefined> {
    syncCheck ??= whyNotSynced(reader, catalog.require().layout).finally(() => (syncCheck = undefined));
    return syncCheck;
  }
  return {
    "/ready": (response) => probe(response, { ready: !catalog.problem, reason: catalog.problem }),
    "/synced": async (response) => {
      const reason = catalog.problem ?? (await checkSynced());
      sendJson(response, reason ? 503 : 200, { synced: !reason, reason });
    },
    // A stalled chain is reported, but is no reason to restart the service that serves its rows.
    "/health": async (response, isAdmitted) =>
      probe(response, {
        healthy: !catalog.problem,
        reason: catalog.problem,
        chains: isAdmitted ? await chains() : undefined,
      }),
    "/.well-known/apollo/server-health": (response) => probe(response, { status: catalog.problem ? "fail" : "pass" }),
    "/meta": async (response) => {
      const layout = catalog.served?.layout;
      sendJson(response, 200, {
        queryNodeVersion: VERSION,
        uptime: process.uptime(),
        schema: layout?.schema ?? catalog.schemaName,
        revision: layout?.revision,
        history: layout?.history,
        entities: layout?.model.entities.map(({ name }) => name),
        chains: await chains(),
      });
    },
    "/metrics": async (response) =>
      send(response, 200, metrics.registry.contentType, await metrics.registry.metrics(), NOT_CACHED),
  };
}
