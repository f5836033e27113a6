// Reading a request and writing a response. Every response's headers come from here.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { GraphQLError } from "graphql";
import { badRequest, overLimit, statusOf } from "../errors.js";
import type { Limits } from "../settings.js";

export const HTML_TYPE = "text/html; charset=utf-8";
export const JSON_TYPE = "application/json; charset=utf-8";

/** Names and values in turn, which is what Node writes quickest. */
export type HeaderList = (string | number)[];

const ALWAYS: HeaderList = ["access-control-allow-origin", "*", "x-content-type-options", "nosniff"];

export function writeHead(response: ServerResponse, status: number, headers: HeaderList): void {
  const retry = status === 503 ? ["retry-after", 1] : [];
  response.writeHead(status, ALWAYS.concat(headers, retry));
}

export function send(
  response: ServerResponse,
  status: number,
  type: string,
  body: string | Buffer,
  headers: HeaderList,
): void {
  writeHead(response, status, ["content-type", type, "content-length", Buffer.byteLength(body), ...headers]);
  response.end(body);
}

export const NOT_CACHED: HeaderList = ["cache-control", "no-store"];

export function successHeaders(complexity: number): HeaderList {
  return ["cache-control", "max-age=5, public", "vary", "accept", "query-complexity", complexity];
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
  sendJson(response, status, { errors: publicErrors(errors) });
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

/** What comes past the limit is read and thrown away, so that the client gets to see the refusal. */
export function readBody(request: IncomingMessage, limits: Limits): Promise<string> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(overLimit("maxBodyBytes", limits, 413));
    if (Number(request.headers["content-length"]) > limits.maxBodyBytes) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      if (size > limits.maxBodyBytes) return;
      size += chunk.length;
      if (size > limits.maxBodyBytes) refuse();
      else chunks.push(chunk);
    });
    request.on("end", () => resolve(decoder.decode(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks))));
  });
}
