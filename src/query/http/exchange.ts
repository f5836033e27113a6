// Reading a request and writing a response. Every response's headers come from here.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { GraphQLError } from "graphql";
import { badRequest, overLimit, statusOf } from "../errors.js";
import { MAX_UNCOUNTED_BYTES, REQUEST_EXPANSION } from "../memory.js";
import type { Limits } from "../settings.js";
import { chooseEncoding, compress, MIN_COMPRESSED_BYTES } from "./compression.js";
import { allowsOrigin, connectionOf, holdUntilSent } from "./connections.js";

export const HTML_TYPE = "text/html; charset=utf-8";
export const JSON_TYPE = "application/json; charset=utf-8";

/** Names and values in turn, which is what Node writes quickest. */
export type HeaderList = (string | number)[];

const ALWAYS: HeaderList = ["x-content-type-options", "nosniff"];
const FOR_ANY_ORIGIN: HeaderList = ["access-control-allow-origin", "*", ...ALWAYS];
/** A response up to this size is left to the socket's own buffer. */
const MAX_UNCOUNTED_RESPONSE_BYTES = 65_536;

function commonHeaders(request: IncomingMessage): HeaderList {
  const { settings } = connectionOf(request);
  if (settings.corsOrigins.length === 0) return FOR_ANY_ORIGIN;
  const { origin } = request.headers;
  const allowed = origin && allowsOrigin(settings, request) ? ["access-control-allow-origin", origin] : [];
  return [...allowed, "vary", "origin", ...ALWAYS];
}

export function writeHead(response: ServerResponse, status: number, headers: HeaderList): void {
  const retry = status === 503 ? ["retry-after", 1] : [];
  if (status === 503 || status === 429) retry.push("access-control-expose-headers", "retry-after");
  response.writeHead(status, commonHeaders(response.req).concat(headers, retry));
}

/** A `Buffer` is taken to be shared, and encoded already. */
export function send(
  response: ServerResponse,
  status: number,
  type: string,
  body: string | Buffer,
  headers: HeaderList,
): void {
  if (typeof body === "string" && body.length >= MIN_COMPRESSED_BYTES) {
    // A response has no socket while it waits behind another.
    const isHeld = body.length > MAX_UNCOUNTED_RESPONSE_BYTES || !response.socket;
    if (isHeld || connectionOf(response.req).settings.compression) {
      response.statusCode = status;
      sendLarge(response, type, Buffer.from(body), headers, isHeld).catch(() => response.destroy());
      return;
    }
  }
  writeHead(response, status, ["content-type", type, "content-length", Buffer.byteLength(body), ...headers]);
  response.end(body);
}

async function sendLarge(
  response: ServerResponse,
  type: string,
  data: Buffer,
  headers: HeaderList,
  isHeld: boolean,
): Promise<void> {
  const { settings, memory } = connectionOf(response.req);
  const hold = isHeld && holdUntilSent(response, memory.output, { evict: () => response.req.socket.destroy() });
  if (hold && !hold(data.length)) return sendErrors(response, [memory.output.refusal()]);
  const encoding = settings.compression && chooseEncoding(response.req);
  const body = encoding ? await compress(encoding, data) : data;
  if (hold) hold(body.length);
  const coding = settings.compression ? ["vary", "accept-encoding"] : [];
  if (encoding) coding.push("content-encoding", encoding);
  send(response, response.statusCode, type, body, [...headers, ...coding]);
}

export const NOT_CACHED: HeaderList = ["cache-control", "no-store"];

export function successHeaders(request: IncomingMessage, complexity: number): HeaderList {
  // A shared cache would hand the answer to those who have no key.
  return connectionOf(request).settings.apiKeys
    ? ["cache-control", "max-age=5, private", "vary", "accept, authorization", "query-complexity", complexity]
    : ["cache-control", "max-age=5, public", "vary", "accept", "query-complexity", complexity];
}

export function sendJson(response: ServerResponse, status: number, value: unknown, headers = NOT_CACHED): void {
  send(response, status, JSON_TYPE, JSON.stringify(value), headers);
}

/** Without the status that an error carries for us. */
export function publicErrors(errors: readonly GraphQLError[]): object[] {
  return errors.map((error) => {
    const { http: _status, ...extensions } = error.extensions;
    return { ...error.toJSON(), extensions: Object.keys(extensions).length > 0 ? extensions : undefined };
  });
}

export function sendErrors(
  response: ServerResponse,
  errors: readonly GraphQLError[],
  status = statusOf(errors[0]) ?? 500,
): void {
  const { headers = {} } = (errors[0].extensions.http ?? {}) as { headers?: Record<string, string> };
  sendJson(response, status, { errors: publicErrors(errors) }, [...NOT_CACHED, ...Object.entries(headers).flat()]);
}

export function answerPreflight({ headers }: IncomingMessage, response: ServerResponse): void {
  writeHead(response, 204, [
    ...["access-control-allow-methods", "GET, POST, OPTIONS"],
    ...["access-control-allow-headers", headers["access-control-request-headers"] ?? "content-type"],
    ...["access-control-max-age", 86_400],
    ...["vary", "access-control-request-headers"],
  ]);
  response.end();
}

export function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw badRequest(`${what} is not valid JSON.`);
  }
}

const decoder = new TextDecoder();

/** Returns a function to be given the request's size so far, which gives the refusal if there is no room for it. */
export function meterRequest(response: ServerResponse, owner?: object): (bytes: number) => GraphQLError | undefined {
  let hold: ((bytes: number) => boolean) | undefined;
  return (bytes) => {
    if (bytes <= MAX_UNCOUNTED_BYTES) return undefined;
    const { memory } = connectionOf(response.req);
    hold ??= holdUntilSent(response, memory.input, { owner });
    return hold(bytes * REQUEST_EXPANSION) ? undefined : memory.input.refusal();
  };
}

/** What comes past a limit is read and thrown away, so that the client gets to see the refusal. */
export function readBody(response: ServerResponse, limits: Limits, owner?: object): Promise<string> {
  const request = response.req;
  return new Promise((resolve, reject) => {
    const tooLarge = (): GraphQLError => overLimit("maxBodyBytes", limits, 413);
    if (Number(request.headers["content-length"]) > limits.maxBodyBytes) return reject(tooLarge());
    const meter = meterRequest(response, owner);
    let chunks: Buffer[] | undefined = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      if (!chunks) return;
      size += chunk.length;
      chunks.push(chunk);
      const refusal = size > limits.maxBodyBytes ? tooLarge() : meter(size);
      if (!refusal) return;
      chunks = undefined;
      reject(refusal);
    });
    request.on("end", () => resolve(decoder.decode(chunks?.length === 1 ? chunks[0] : Buffer.concat(chunks ?? []))));
    request.on("error", () => reject(badRequest("The request was cut off.")));
  });
}
