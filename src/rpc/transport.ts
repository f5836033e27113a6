import { type IncomingHttpHeaders, type IncomingMessage, validateHeaderName, validateHeaderValue } from "node:http";
import { unescape as decodePercents } from "node:querystring";
import { ChainloomError } from "../common/errors.js";
import { makeRoomFor } from "../common/memory.js";
import { addHeaderSecrets, addSecret, addUrlSecrets, publicUrl } from "../common/secrets.js";
import type { EndpointOptions } from "./types.js";

/** The largest reply that is read, after decompression. */
export const MAX_REPLY_BYTES = 256 * 2 ** 20;

export interface TransportRequest {
  /** A JSON-RPC call, or an array of them. Over HTTP, an empty one makes a GET. */
  body: string;
  /** The id of the first call. */
  id: number;
  /** Later messages under this id are pushes. */
  subscribes?: boolean;
  maxBytes: number;
  /** Part of the reply has arrived. */
  onProgress(): void;
}

export interface Response {
  status: number;
  retryAfter?: string;
  headers?: IncomingHttpHeaders;
  /** Where a redirect leads, in words that are safe to show. */
  redirect?: string;
  /** Parsed if it is JSON, else its text. */
  body: unknown;
  bytes: number;
}

export interface Transport {
  /** How many requests may be under way at once. */
  readonly concurrency: number;
  readonly batches: boolean;
  /** After `cancel`, the response may never settle. */
  send(request: TransportRequest): { response: Promise<Response>; cancel(): void };
  close(): void;
}

export class TransportError extends Error {
  readonly reason: "unreachable" | "too-large" | "cut-off";

  constructor(reason: TransportError["reason"], message: string) {
    super(message);
    this.reason = reason;
  }
}

export function tooLarge(maxBytes: number): TransportError {
  return new TransportError("too-large", `over the limit of ${Math.round(maxBytes / 2 ** 20)} MB`);
}

/** What a reply's status and headers say. A redirect's path and query are not shown, since they can hold a key. */
export function statusOf(reply: IncomingMessage, url: URL): Pick<Response, "status" | "retryAfter" | "redirect"> {
  const { statusCode: status = 0, headers } = reply;
  const target = status >= 300 && status < 400 && headers.location ? URL.parse(headers.location, url.href) : null;
  const redirect = target && `${target.origin === url.origin ? "another path of " : ""}${publicUrl(target.href)}`;
  return { status, retryAfter: headers["retry-after"], redirect: redirect ?? undefined };
}

export function parseBody(bytes: Buffer): unknown {
  makeRoomFor(bytes.length);
  const text = bytes.toString();
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function checkHeader(address: string, name: string, value: string): void {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
  } catch {
    // The name is cut short because a whole "name: value" line may have been given as one.
    const header = `The header "${name.split(/[\s:]/)[0]}" of ${publicUrl(address)}`;
    throw new ChainloomError("bad-endpoint", `${header} has a character that HTTP forbids. Correct network.endpoint.`);
  }
}

/** Moves a login from the URL into a header, and registers all that may be a key as a secret. */
export function addressOf(options: EndpointOptions): { url: URL; headers: Record<string, string> } {
  const url = new URL(options.url);
  const headers: Record<string, string> = { "user-agent": "chainloom" };
  addUrlSecrets(options.url);
  // Error pages echo the path, in which a key can be too short to be told from a name.
  if (/\d|.\/./.test(url.pathname)) addSecret(url.pathname);
  if (url.username || url.password) {
    const [user, password] = [decodePercents(url.username), decodePercents(url.password)];
    addSecret(password || user);
    headers.authorization = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
    url.username = "";
    url.password = "";
  }
  for (const [name, value] of Object.entries(options.headers ?? {})) headers[name.toLowerCase()] = value.trim();
  for (const [name, value] of Object.entries(headers)) {
    checkHeader(options.url, name, value);
    addHeaderSecrets(name, value);
  }
  return { url, headers };
}
