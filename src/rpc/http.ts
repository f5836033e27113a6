import http from "node:http";
import https from "node:https";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { codeOf, messageOf } from "../common/errors.js";
import { createProxyAgent, proxyFor } from "./proxy.js";
import {
  addressOf,
  parseBody,
  type Response,
  statusOf,
  type Transport,
  TransportError,
  type TransportRequest,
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

const MAX_SPARE_BYTES = 16 * 2 ** 20;
const MAX_SPARE_BUFFERS = 4;
/** Replies are gathered in buffers that are used again: new ones would live just long enough to need a full collection. */
const spareBuffers: Buffer[] = [];

function readReply(
  reply: http.IncomingMessage,
  url: URL,
  { maxBytes, onProgress }: TransportRequest,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    const decoder = DECODERS[reply.headers["content-encoding"] ?? ""];
    const body: Readable = decoder ? pipeline(reply, decoder({ chunkSize: 2 ** 17 }), () => {}) : reply;
    let buffer = spareBuffers.pop() ?? Buffer.allocUnsafe(0);
    let bytes = 0;
    const announced = Number(reply.headers["content-length"]) || 0;
    function refuse(): void {
      reject(tooLarge(maxBytes));
      reply.destroy();
    }
    body.on("error", (error) => reject(new TransportError("cut-off", `the reply broke off: ${messageOf(error)}`)));
    body.on("data", (chunk: Buffer) => {
      const needed = bytes + chunk.length;
      if (needed > maxBytes) return refuse();
      if (needed > buffer.length) {
        // Room that is never written takes no memory, which `Buffer.concat` would fill with zeros.
        const larger = Buffer.allocUnsafe(2 * Math.max(needed, announced));
        buffer.copy(larger, 0, 0, bytes);
        buffer = larger;
      }
      bytes += chunk.copy(buffer, bytes);
      onProgress();
    });
    body.on("end", () => {
      const parsed = parseBody(buffer.subarray(0, bytes));
      if (buffer.length <= MAX_SPARE_BYTES && spareBuffers.length < MAX_SPARE_BUFFERS) spareBuffers.push(buffer);
      resolve({ ...statusOf(reply, url), headers: reply.headers, body: parsed, bytes });
    });
    if (announced > maxBytes) refuse();
  });
}

/** Redirects are not followed, since they could carry keys to another host. */
export function createHttpTransport(options: EndpointOptions): Transport {
  const { url, headers } = addressOf(options);
  const client = url.protocol === "https:" ? https : http;
  const pooling = { keepAlive: true, timeout: IDLE_SOCKET_MS };
  const proxy = proxyFor(url);
  const agent = proxy ? createProxyAgent(url, proxy, pooling) : Promise.resolve(new client.Agent(pooling));
  const settings = {
    headers: { "content-type": "application/json", "accept-encoding": "gzip, br", ...headers },
  };
  return {
    concurrency: CONCURRENCY,
    batches: true,
    send(request) {
      let outgoing: http.ClientRequest | undefined;
      const response = agent.then(
        (agent) =>
          new Promise<Response>((resolve, reject) => {
            const method = request.body ? "POST" : "GET";
            outgoing = client.request(url, { ...settings, method, agent }, (reply) =>
              resolve(readReply(reply, url, request)),
            );
            outgoing.on("error", (error) => {
              const hungUp = HUNG_UP.includes(codeOf(error) ?? "");
              reject(hungUp ? error : new TransportError("unreachable", messageOf(error)));
            });
            outgoing.end(request.body);
          }),
      );
      return { response, cancel: () => void agent.then(() => outgoing?.destroy()) };
    },
    close: () => void agent.then((agent) => agent.destroy()),
  };
}
