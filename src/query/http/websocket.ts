// GraphQL over WebSocket, in the graphql-transport-ws protocol.

import { IncomingMessage, type Server } from "node:http";
import type { ExecutionArgs, ExecutionResult, FormattedExecutionResult, GraphQLFormattedError } from "graphql";
import { CloseCode, handleProtocols, makeServer } from "graphql-ws";
import { type WebSocket, WebSocketServer } from "ws";
import { requestError } from "../errors.js";
import { type Answer, type Engine, newVisit } from "../request/engine.js";
import type { QuerySettings } from "../settings.js";
import { publicErrors } from "./exchange.js";

const MOST_OPERATIONS_PER_SOCKET = 500;
const GOING_AWAY = 1001;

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

/** Returns a function that closes every socket. */
export function serveWebSockets(server: Server, engine: Engine, settings: QuerySettings): () => void {
  const run = ({ contextValue }: ExecutionArgs): Promise<Answer> => (contextValue as () => Promise<Answer>)();
  const protocol = makeServer<undefined, IncomingMessage>({
    onSubscribe({ extra: request, subscriptions }, _id, payload) {
      try {
        if (Object.keys(subscriptions).length > MOST_OPERATIONS_PER_SOCKET) {
          throw requestError(
            `Over the limit of ${MOST_OPERATIONS_PER_SOCKET} operations on one socket.`,
            "LIMIT_EXCEEDED",
          );
        }
        const prepared = engine.prepare(payload);
        return { ...prepared.args, contextValue: () => engine.run(prepared, newVisit(request.socket)) };
      } catch (error) {
        return engine.refuse(error).errors;
      }
    },
    execute: run,
    subscribe: run,
    onNext: (_context, _id, _payload, _args, result) => {
      const { errors } = result as ExecutionResult;
      return { ...result, errors: errors && publicErrors(errors) } as FormattedExecutionResult;
    },
    onError: (_context, _id, _payload, errors) => publicErrors(errors) as GraphQLFormattedError[],
  });

  function accept(socket: WebSocket, request: IncomingMessage): void {
    // A subscription waits for each message to leave. A client can still ask for more without reading.
    function dropIfClogged(): void {
      if (socket.bufferedAmount > settings.maxResponseBytes) socket.terminate();
    }
    const onClosed = protocol.opened(
      {
        protocol: socket.protocol,
        send(data) {
          dropIfClogged();
          return new Promise((resolve) => socket.send(data, () => resolve()));
        },
        close: (code, reason) => socket.close(code, reason),
        onMessage: (handle) =>
          socket.on("message", (data) => handle(String(data)).catch(() => socket.close(CloseCode.InternalServerError))),
      },
      request,
    );
    let isAlive = true;
    const keepAlive = setInterval(() => {
      if (isAlive) socket.ping();
      else socket.terminate();
      isAlive = false;
    }, settings.keepAliveMs);
    socket.on("pong", () => (isAlive = true));
    socket.on("ping", dropIfClogged);
    // Such as a message over the limit. The socket closes itself, with a code that says why.
    socket.on("error", () => {});
    socket.on("close", (code, reason) => {
      clearInterval(keepAlive);
      void onClosed(code, String(reason));
    });
  }

  const sockets = new WebSocketServer({
    noServer: true,
    handleProtocols,
    maxPayload: settings.maxBodyBytes,
    allowSynchronousEvents: false,
  });
  server.on("upgrade", (request, socket, head) => sockets.handleUpgrade(request, socket, head, accept));
  return () => {
    for (const socket of sockets.clients) {
      socket.close(GOING_AWAY);
      socket.terminate();
    }
  };
}
