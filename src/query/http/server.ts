import { createServer, type RequestListener, type Server } from "node:http";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Memory } from "../memory.js";
import type { QuerySettings } from "../settings.js";
import { trackConnections } from "./connections.js";
import { UpgradableRequest } from "./websocket.js";

export interface HttpServer {
  server: Server;
  /** Closes it, giving the requests under way a few seconds to finish. */
  drain(): Promise<void>;
}

const IDLE_MS = 60_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const DRAIN_MS = 3_000;
/** Besides one for each subscription. */
const MAX_OTHER_CONNECTIONS = 10_000;
const HTTP_SETTINGS = {
  IncomingMessage: UpgradableRequest,
  // A GET request has its whole query in the first line.
  maxHeaderSize: 65_536,
  headersTimeout: 20_000,
  requestTimeout: 60_000,
  // Longer than load balancers keep a connection, so that they are the ones to close it.
  keepAliveTimeout: 75_000,
};

export function createHttpServer(listener: RequestListener, settings: QuerySettings, memory: Memory): HttpServer {
  const server = createServer(HTTP_SETTINGS, listener);
  // A client that stops reading would hold its response in memory for ever.
  server.timeout = Math.min(IDLE_MS + 2 * settings.timeoutMs, MAX_TIMER_MS);
  server.maxConnections = settings.maxSubscriptions + MAX_OTHER_CONNECTIONS;
  trackConnections(server, settings, memory);
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));

  async function drain(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    const closeIdle = setInterval(() => {
      server.closeIdleConnections();
      // Browsers connect ahead of need, and Node does not count such a connection as idle.
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    }, 20);
    await Promise.race([closed, sleep(DRAIN_MS, undefined, { ref: false })]);
    clearInterval(closeIdle);
    server.closeAllConnections();
  }
  return { server, drain };
}
