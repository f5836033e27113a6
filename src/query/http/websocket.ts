// GraphQL over WebSocket, in the graphql-transport-ws protocol.

import { IncomingMessage, type Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { ExecutionArgs, ExecutionResult, FormattedExecutionResult, GraphQLFormattedError } from "graphql";
import { CloseCode, handleProtocols, makeServer, type Server as Protocol } from "graphql-ws";
import { type WebSocket, WebSocketServer } from "ws";
import type { Client, Gate } from "../access/gate.js";
import { REFUSAL_DELAY_MS } from "../access/quota.js";
import { requestError, statusOf } from "../errors.js";
import { MAX_UNCOUNTED_BYTES, type Memory, REQUEST_EXPANSION } from "../memory.js";
import { type Answer, newRequestContext } from "../request/context.js";
import type { Engine } from "../request/engine.js";
import { isRecord } from "../request/params.js";
import type { QuerySettings } from "../settings.js";
import { allowsOrigin } from "./connections.js";
import { publicErrors, sendErrors } from "./exchange.js";

const MAX_OPERATIONS_PER_SOCKET = 500;
const GOING_AWAY = 1001;
const TRY_AGAIN_LATER = 1013;

/** Node hands over any request that offers an upgrade. One that offers HTTP/2, as Java's do, must stay a request. */
export class UpgradableRequest extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && this.headers.upgrade?.toLowerCase() === "websocket";
  }

  set upgrade(offers: boolean) {
    this.offersUpgrade = offers;
  }
}

export interface WebSocketParts {
  engine: Engine;
  settings: QuerySettings;
  memory: Memory;
  gate: Gate | undefined;
}

interface Peer {
  request: IncomingMessage;
  socket: WebSocket;
  /** Absent until it is admitted. */
  client?: Client;
}

/** A browser cannot give a WebSocket headers, so clients put them into the first message, some under `headers`. */
function authorizationIn(params: unknown): string | undefined {
  if (!isRecord(params)) return undefined;
  const given = Object.entries({ ...params, ...(isRecord(params.headers) && params.headers) });
  const [, value] = given.find(([name]) => name.toLowerCase() === "authorization") ?? [];
  return typeof value === "string" ? value : undefined;
}

/** Closes the socket with the reason, and does not wait for a client that may never answer. */
function dismiss(socket: WebSocket, code: number, reason?: string): void {
  socket.close(code, reason);
  socket.terminate();
}

function createProtocol({ engine, gate }: WebSocketParts): Protocol<Peer> {
  const run = ({ contextValue }: ExecutionArgs): Promise<Answer> => (contextValue as () => Promise<Answer>)();
  return makeServer<Record<string, unknown>, Peer>({
    onConnect({ extra: peer, connectionParams }) {
      if (!gate) return true;
      const { request, socket } = peer;
      try {
        peer.client = gate.admit(request, authorizationIn(connectionParams), 0);
      } catch (refusal) {
        const [error] = engine.refuse(refusal).errors;
        socket.close(statusOf(error) === 429 ? TRY_AGAIN_LATER : CloseCode.Forbidden, error.message);
        return false;
      }
      const stopWatching = gate.watch(peer.client, () => dismiss(socket, CloseCode.Forbidden, "The key was revoked."));
      if (stopWatching) socket.once("close", stopWatching);
      return true;
    },
    onSubscribe({ extra: { request, socket, client }, subscriptions }, _id, payload) {
      try {
        client?.quota?.admit();
        if (Object.keys(subscriptions).length > MAX_OPERATIONS_PER_SOCKET) {
          throw requestError(
            `Over the limit of ${MAX_OPERATIONS_PER_SOCKET} operations on one socket.`,
            "LIMIT_EXCEEDED",
          );
        }
        const prepared = engine.prepare(payload);
        return {
          ...prepared.args,
          contextValue: () => engine.run(prepared, newRequestContext(request.socket, client?.quota)),
        };
      } catch (error) {
        const { errors } = engine.refuse(error);
        if (statusOf(errors[0]) === 429 && !socket.isPaused) {
          socket.pause();
          setTimeout(() => socket.resume(), REFUSAL_DELAY_MS);
        }
        return errors;
      }
    },
    execute: run,
    subscribe: run,
    onNext: (_context, _id, _payload, _args, result) => {
      const { errors } = result as ExecutionResult;
      return errors && ({ ...result, errors: publicErrors(errors) } as FormattedExecutionResult);
    },
    onError: (_context, _id, _payload, errors) => publicErrors(errors) as GraphQLFormattedError[],
  });
}

/** Returns a function that closes every socket. */
export function serveWebSockets(server: Server, parts: WebSocketParts): () => void {
  const { engine, settings, memory, gate } = parts;
  const protocol = createProtocol(parts);

  function accept(socket: WebSocket, request: IncomingMessage): void {
    const wire = request.socket;
    const peer: Peer = { request, socket };
    const holder = { evict: () => dismiss(socket, TRY_AGAIN_LATER, memory.output.refusal().message) };
    // A subscription waits for each message to leave. A client can still ask for more without reading.
    function holdUnsent(): void {
      if (wire.destroyed) return;
      if (socket.bufferedAmount > 2 * settings.maxResponseBytes || !memory.output.hold(holder, socket.bufferedAmount))
        holder.evict();
    }
    /** The part of a message that has arrived. */
    let partialBytes = 0;
    const partial = { ...holder };
    wire.on("data", (chunk: Buffer) => {
      partialBytes += chunk.length;
      if (!wire.destroyed && !memory.output.hold(partial, partialBytes > MAX_UNCOUNTED_BYTES ? partialBytes : 0))
        holder.evict();
    });
    function send(data: string): Promise<void> {
      // The events of one commit for many subscriptions leave in one write.
      if (!wire.writableCorked) {
        wire.cork();
        process.nextTick(() => {
          wire.uncork();
          holdUnsent();
        });
      }
      return new Promise((resolve) =>
        socket.send(data, () => {
          holdUnsent();
          resolve();
        }),
      );
    }
    /** A message is held until its operation ends, and so for as long as a subscription lasts. */
    async function receive(text: string, handle: (text: string) => Promise<void>): Promise<void> {
      const message = { owner: peer.client?.quota };
      try {
        if (text.length <= MAX_UNCOUNTED_BYTES || memory.input.hold(message, text.length * REQUEST_EXPANSION))
          return await handle(text);
        const payload = publicErrors([memory.input.refusal()]);
        await send(
          JSON.stringify({ id: String(JSON.parse(text).id).slice(0, MAX_UNCOUNTED_BYTES), type: "error", payload }),
        );
      } catch {
        socket.close(CloseCode.InternalServerError);
      } finally {
        memory.input.release(message);
      }
    }
    const onClosed = protocol.opened(
      {
        protocol: socket.protocol,
        send,
        close: (code, reason) => socket.close(code, reason),
        onMessage: (handle) =>
          socket.on("message", (data) => {
            partialBytes = 0;
            memory.output.release(partial);
            void receive(String(data), handle);
          }),
      },
      peer,
    );
    let isAlive = true;
    const keepAlive = setInterval(() => {
      if (isAlive) socket.ping();
      else socket.terminate();
      isAlive = false;
    }, settings.keepAliveMs);
    socket.on("pong", () => (isAlive = true));
    socket.on("ping", holdUnsent);
    // On an error, such as a message over the limit, the socket closes itself, with a code that says why.
    socket.on("error", () => {});
    socket.on("close", (code, reason) => {
      clearInterval(keepAlive);
      memory.output.release(partial);
      memory.output.release(holder);
      void onClosed(code, String(reason));
    });
  }

  const sockets = new WebSocketServer({
    noServer: true,
    handleProtocols,
    maxPayload: settings.maxBodyBytes,
    allowSynchronousEvents: false,
  });
  server.on("upgrade", (request, wire: Socket, head) => {
    try {
      if (!allowsOrigin(settings, request))
        throw requestError("Pages from this origin may not use the API (--cors-origin).", "FORBIDDEN", 403);
      if (gate?.keys && request.headers.authorization) gate.admit(request, request.headers.authorization, 0);
      sockets.handleUpgrade(request, wire, head, accept);
    } catch (error) {
      const response = new ServerResponse(request);
      response.shouldKeepAlive = false;
      response.assignSocket(wire.on("error", () => {}));
      sendErrors(
        response.on("finish", () => wire.destroySoon()),
        engine.refuse(error).errors,
      );
    }
  });
  return () => {
    for (const socket of sockets.clients) dismiss(socket, GOING_AWAY);
  };
}
