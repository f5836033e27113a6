import http from "node:http";
import https from "node:https";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { codeOf, messageOf } from "../common/errors.js";
import {
  addressOf,
  parseBody,
  type Request,
  type Response,
  type Transport,
  TransportError,
  tooLarge,
} from "./transport.js";
import type { EndpointOptions } from "./types.js";

const CONCURRENCY = 16;
const IDLE_SOCKET_MS = 30_000;
/** The request got to the other side, which hung up. */
const HUNG_UP = ["ECONNRESET", "EPIPE"];
const DECODERS: Record<string, (options: { chunkSize: number }) => Transform> = {
  gzip: createUnzip,
  deflate: createUnzip,
  br: createBrotliDecompress,
};

function readReply(reply: http.IncomingMessage, { maxBytes, onProgress }: Request): Promise<Response> {
  return new Promise((resolve, reject) => {
    const decoder = DECODERS[reply.headers["content-encoding"] ?? ""];
    const body: Readable = decoder ? pipeline(reply, decoder({ chunkSize: 2 ** 17 }), () => {}) : reply;
    const chunks: Buffer[] = [];
    let bytes = 0;
    function refuse(): void {
      reject(tooLarge(maxBytes));
      reply.destroy();
    }
    body.on("error", (error) => reject(new TransportError("cut-off", `the reply broke off: ${messageOf(error)}`)));
    body.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > maxBytes) return refuse();
      chunks.push(chunk);
      onProgress();
    });
    body.on("end", () => {
      const text = Buffer.concat(chunks.splice(0)).toString();
      resolve({
        status: reply.statusCode ?? 0,
        retryAfter: reply.headers["retry-after"],
        body: parseBody(text),
        bytes,
      });
    });
    if (Number(reply.headers["content-length"]) > maxBytes) refuse();
  });
}

/** Redirects are not followed, since they could carry keys to another host. */
export function createHttpTransport(options: EndpointOptions): Transport {
  const { url, headers } = addressOf(options);
  const client = url.protocol === "https:" ? https : http;
  const agent = new client.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS });
  const settings = {
    method: "POST",
    agent,
    headers: { "content-type": "application/json", "accept-encoding": "gzip, br", ...headers },
  };
  return {
    concurrency: CONCURRENCY,
    batches: true,
    send(request) {
      let outgoing: http.ClientRequest | undefined;
      const response = new Promise<Response>((resolve, reject) => {
        outgoing = client.request(url, settings, (reply) => resolve(readReply(reply, request)));
        outgoing.on("error", (error) => {
          const hungUp = HUNG_UP.includes(codeOf(error) ?? "");
          reject(hungUp ? error : new TransportError("unreachable", messageOf(error)));
        });
        outgoing.end(request.body);
      });
      return { response, cancel: () => outgoing?.destroy() };
    },
    close: () => agent.destroy(),
  };
}
