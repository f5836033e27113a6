// GraphQL over HTTP. A plain JSON request tries the fast way here; Yoga carries everything else.

import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { GraphQLError } from "graphql";
import { createYoga, type Plugin } from "graphql-yoga";
import type { Quota } from "../access/quota.js";
import { badRequest, overLimit, reword } from "../errors.js";
import { type Answer, newRequestContext, type RequestContext } from "../request/context.js";
import type { Engine, FastPathMiss } from "../request/engine.js";
import type { Limits } from "../settings.js";
import {
  JSON_TYPE,
  meterRequest,
  NOT_CACHED,
  parseJson,
  readBody,
  send,
  successHeaders,
  writeHead,
} from "./exchange.js";

/** What Yoga is handed beside the request. */
interface YogaRequest {
  context: RequestContext;
  /** Already parsed, unless it is in a form that only Yoga reads. */
  given?: unknown;
  miss?: FastPathMiss;
  /** The standard gives status 200 to an invalid query if the client accepts plain JSON alone. */
  isPlainJson: boolean;
  hasErrors: boolean;
  /** To be ended with the response, whether or not Yoga comes to stream them. */
  streams: AsyncIterableIterator<unknown>[];
}

const GRAPHQL_JSON = "application/graphql-response+json";
const JSON_BODY = /^application\/(graphql\+)?json\s*(;|$)/i;
const INVALID_QUERY: unknown[] = ["GRAPHQL_PARSE_FAILED", "GRAPHQL_VALIDATION_FAILED", "BAD_USER_INPUT"];

/** The type of a whole answer, or undefined if the client asks for a stream or for nothing that we have. */
function responseType(accept: string | undefined): string | undefined {
  if (!accept) return JSON_TYPE;
  if (accept.includes(GRAPHQL_JSON)) return `${GRAPHQL_JSON}; charset=utf-8`;
  return /application\/(json|\*)|\*\/\*/i.test(accept) ? JSON_TYPE : undefined;
}

function paramsOf(search: URLSearchParams): unknown {
  const json = (name: string): unknown => parseJson(search.get(name) || "null", `"${name}"`);
  return {
    query: search.get("query"),
    operationName: search.get("operationName"),
    variables: json("variables"),
    extensions: json("extensions"),
  };
}

export type GraphqlHandler = (
  request: IncomingMessage,
  response: ServerResponse,
  search: string,
  quota?: Quota,
) => Promise<void>;

export function createGraphqlHandler(engine: Engine, limits: Limits): GraphqlHandler {
  async function answer(
    params: unknown,
    forwarded: YogaRequest,
  ): Promise<Answer | { data: object; stringify(): string }> {
    const isBatch = Array.isArray(forwarded.given);
    const fast = isBatch ? await engine.answerFast(params, forwarded.context) : forwarded.miss;
    if (typeof fast === "string") return { data: {}, stringify: () => fast };
    const result = await engine.answer(params, forwarded.context, fast);
    if (Symbol.asyncIterator in result) {
      forwarded.streams.push(result);
      return isBatch ? engine.refuse(badRequest("A subscription cannot be part of a batch.")) : result;
    }
    if (!result.errors) return result;
    forwarded.hasErrors = true;
    return forwarded.isPlainJson ? { ...result, errors: result.errors.map(asStatus200) } : result;
  }

  const useEngine: Plugin<object, { forwarded: YogaRequest }> = {
    onRequestParse({ serverContext: { forwarded }, setRequestParser }) {
      // Yoga would refuse what the fast way takes, such as an unknown parameter or a persisted query.
      const wrap = (given: unknown): { query: string; extensions: { given: unknown } } => ({
        query: "",
        extensions: { given },
      });
      const { given } = forwarded;
      if (given !== undefined) setRequestParser(() => (Array.isArray(given) ? given.map(wrap) : wrap(given)));
    },
    onParams({ params, setParamsHandler, context: yogaContext }) {
      const { forwarded } = yogaContext as unknown as { forwarded: YogaRequest };
      setParamsHandler(() => answer(forwarded.given === undefined ? params : params.extensions?.given, forwarded));
    },
  };
  const yoga = createYoga<{ forwarded: YogaRequest }>({
    plugins: [useEngine],
    graphqlEndpoint: "/",
    batching: { limit: limits.maxBatch },
    maxRequestBodySize: false,
    cors: false,
    graphiql: false,
    landingPage: false,
    logging: false,
    multipart: false,
    parserAndValidationCache: false,
    // Only Yoga's own refusals come by here. Its default would show details in development.
    maskedErrors: { isDev: false },
    disposeOnProcessTerminate: false,
  });

  async function passToYoga(
    request: IncomingMessage,
    response: ServerResponse,
    body: string,
    forwarded: YogaRequest,
  ): Promise<void> {
    const { accept, "content-type": contentType = "" } = request.headers;
    const type = responseType(accept);
    const headers = {
      accept: type ? `${type.split(";")[0]}, text/event-stream` : String(accept),
      "content-type": contentType,
    };
    const endStreams = (): Promise<unknown> => Promise.all(forwarded.streams.map((stream) => stream.return?.()));
    try {
      const init = { method: "POST", headers, body: forwarded.given === undefined ? body : "" };
      const reply = await yoga.fetch("http://yoga/", init, { forwarded });
      const replyType = reply.headers.get("content-type");
      if (!replyType) throw refusalFor(reply.status);
      if (replyType.includes("json")) {
        const retry = reply.status === 429 ? ["retry-after", reply.headers.get("retry-after") ?? 1] : [];
        const succeeded = reply.ok && !forwarded.hasErrors;
        return send(
          response,
          reply.status,
          replyType,
          await reply.text(),
          succeeded ? successHeaders(request, forwarded.context.complexity) : [...NOT_CACHED, ...retry],
        );
      }
      writeHead(response, reply.status, ["content-type", replyType, "x-accel-buffering", "no", ...NOT_CACHED]);
      if (request.socket.destroyed) await endStreams();
      response.on("close", endStreams);
      // The pipeline fails when the client leaves.
      await pipeline(reply.body as AsyncIterable<Uint8Array>, response).catch(() => {});
    } finally {
      await endStreams();
    }
  }

  return async (request, response, search, quota) => {
    const { method, headers } = request;
    const body = method === "POST" ? await readBody(response, limits, quota) : "";
    const refusal = search && meterRequest(response, quota)(search.length);
    if (refusal) throw refusal;
    let given: unknown;
    if (method !== "POST") given = paramsOf(new URLSearchParams(search));
    else if (JSON_BODY.test(headers["content-type"] ?? "")) given = parseJson(body, "The body");

    const context = newRequestContext(request.socket, quota);
    const type = responseType(headers.accept);
    let miss: FastPathMiss | undefined;
    if (Array.isArray(given)) {
      if (given.length > limits.maxBatch) throw overLimit("maxBatch", limits);
      if (given.length === 0) throw badRequest("The batch is empty.");
      quota?.addRequests(given.length - 1);
    } else if (given !== undefined && type) {
      const fast = await engine.answerFast(given, context);
      if (typeof fast === "string") return send(response, 200, type, fast, successHeaders(request, context.complexity));
      miss = fast;
    }
    const isPlainJson = headers.accept === "application/json";
    await passToYoga(request, response, body, { context, given, miss, isPlainJson, hasErrors: false, streams: [] });
  };
}

function asStatus200(error: GraphQLError): GraphQLError {
  const { code } = error.extensions;
  return INVALID_QUERY.includes(code) ? reword(error, { message: error.message, extensions: { code } }) : error;
}

function refusalFor(status: number): GraphQLError {
  const message =
    status === 415
      ? 'Send the request as JSON, with "content-type: application/json".'
      : 'Accept "application/json", or "text/event-stream" for a subscription.';
  return badRequest(message, status);
}
