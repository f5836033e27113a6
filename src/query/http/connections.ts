// What a server's settings add to its responses, and the memory that requests and responses hold.

import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Holder, Memory, MemoryPool } from "../memory.js";
import type { QuerySettings } from "../settings.js";

interface Connection {
  settings: QuerySettings;
  memory: Memory;
  /** A response that waits behind another is never told that its socket has closed. */
  releases: Set<() => void>;
}

const connections = new WeakMap<Socket, Connection>();

export function trackConnections(server: Server, settings: QuerySettings, memory: Memory): void {
  server.on("connection", (socket) => {
    const releases = new Set<() => void>();
    connections.set(socket, { settings, memory, releases });
    socket.once("close", () => {
      for (const release of releases) release();
    });
  });
}

export function connectionOf({ socket }: IncomingMessage): Connection {
  const connection = connections.get(socket);
  if (!connection) throw new Error("The request came to a server whose connections are not tracked.");
  return connection;
}

/** Returns a function that sets how much is held, until the response has gone. It gives false if there is no room. */
export function holdUntilSent(response: ServerResponse, pool: MemoryPool, holder: Holder): (bytes: number) => boolean {
  const { releases } = connectionOf(response.req);
  function release(): void {
    releases.delete(release);
    pool.release(holder);
  }
  if (!response.req.socket.destroyed) releases.add(release);
  response.once("close", release);
  return (bytes) => !releases.has(release) || pool.hold(holder, bytes);
}

/** Whether a page from `origin` may use the API. A client that is no browser names no origin. */
export function allowsOrigin({ corsOrigins }: QuerySettings, { headers: { origin, host } }: IncomingMessage): boolean {
  if (corsOrigins.length === 0 || origin === undefined) return true;
  return corsOrigins.includes(origin) || URL.parse(origin)?.host === host;
}
