// REST: each entity by id, and each of the project's named queries. Both are GraphQL underneath, with the same limits.

import type { IncomingMessage, ServerResponse } from "node:http";
import {
  assertObjectType,
  type DefinitionNode,
  type DocumentNode,
  type ExecutionResult,
  type GraphQLError,
  type GraphQLType,
  getNamedType,
  getNullableType,
  isInputObjectType,
  isListType,
  Kind,
  OperationTypeNode,
  print,
  separateOperations,
  typeFromAST,
} from "graphql";
import type { Logger } from "../../common/log.js";
import type { ApiTable } from "../../project/api/catalog.js";
import { folded } from "../../project/spelling.js";
import type { Quota } from "../access/quota.js";
import type { Catalog, Served } from "../catalog.js";
import { badRequest, requestError, statusOf } from "../errors.js";
import { newRequestContext } from "../request/context.js";
import type { Engine } from "../request/engine.js";
import { namedDefinitions } from "../request/named-queries.js";
import { isRecord } from "../request/params.js";
import type { QuerySettings } from "../settings.js";
import { parseJson, readBody, sendErrors, sendJson, successHeaders } from "./exchange.js";

export const REST_PATH = "/api/rest";

interface Endpoint {
  name: string;
  query: string;
  variables: Map<string, GraphQLType | undefined>;
  isEntity: boolean;
}

function entityEndpoint({ rootFields, columns }: ApiTable, { schema }: Served): Endpoint {
  const field = assertObjectType(schema.getQueryType()).getFields()[rootFields.one];
  const declared = field.args.map(({ name, type }) => `$${name}: ${type}`).join(", ");
  const passed = field.args.map(({ name }) => `${name}: $${name}`).join(", ");
  return {
    name: field.name,
    query: `query (${declared}) { ${field.name}(${passed}) { ${columns.map(({ name }) => name).join(" ")} } }`,
    variables: new Map(field.args.map(({ name, type }) => [name, type])),
    isEntity: true,
  };
}

function readNamedQueries(served: Served, logger: Logger): DocumentNode {
  const isServed = (node: DefinitionNode): boolean =>
    node.kind !== Kind.OPERATION_DEFINITION || node.operation === OperationTypeNode.QUERY;
  return { kind: Kind.DOCUMENT, definitions: namedDefinitions(served, logger).filter(isServed) };
}

function findEndpoints(served: Served, { namedQueriesOnly }: QuerySettings, logger: Logger): Map<string, Endpoint> {
  const endpoints = new Map<string, Endpoint>();
  for (const table of namedQueriesOnly ? [] : served.api.tables) {
    const endpoint = entityEndpoint(table, served);
    const { entity, rootFields } = table;
    for (const name of [entity.table, rootFields.many, entity.name, rootFields.one])
      endpoints.set(`${folded(name)}/`, endpoint);
  }
  const named = readNamedQueries(served, logger);
  const documents = separateOperations(named);
  for (const operation of named.definitions) {
    if (operation.kind !== Kind.OPERATION_DEFINITION) continue;
    const name = operation.name?.value ?? "";
    const query = print(documents[name]);
    const definitions = operation.variableDefinitions ?? [];
    const variables = new Map(
      definitions.map(({ variable, type }) => [variable.name.value, typeFromAST(served.schema, type)]),
    );
    if (endpoints.has(folded(name))) logger.warn(`Two named queries are called ${name}. The later one is served.`);
    endpoints.set(folded(name), { name, query, variables, isEntity: false });
  }
  return endpoints;
}

/** A query string has only text. What does not fit its type stays text, and is refused with GraphQL's own message. */
function fromText(texts: string[], declared: GraphQLType | undefined, name: string): unknown {
  const type = getNullableType(declared);
  const [text] = texts;
  if (isListType(type)) {
    if (texts.length === 1 && text.startsWith("[")) return parseJson(text, `"${name}"`);
    return texts.map((item) => fromText([item], type.ofType, name));
  }
  if (texts.length > 1) throw badRequest(`"${name}" is given more than once.`);
  const typeName = getNamedType(type)?.name;
  if (isInputObjectType(type) || typeName === "JSON") return parseJson(text, `"${name}"`);
  if (typeName === "Boolean" && /^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  const isNumber = (typeName === "Int" || typeName === "Float") && /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text);
  return isNumber ? Number(text) : text;
}

function variablesOf(endpoint: Endpoint, search: URLSearchParams, body: string): Record<string, unknown> {
  const posted = parseJson(body.trim() || "{}", "The body");
  if (!isRecord(posted)) throw badRequest("The body must be a JSON object of variables.");
  for (const name of [...search.keys(), ...Object.keys(posted)]) {
    if (endpoint.variables.has(name)) continue;
    const known = [...endpoint.variables.keys()].join(", ") || "none";
    throw badRequest(`${endpoint.name} has no variable "${name}". It takes: ${known}.`);
  }
  const given = [...endpoint.variables].filter(([name]) => search.has(name));
  return {
    ...Object.fromEntries(given.map(([name, type]) => [name, fromText(search.getAll(name), type, name)])),
    ...posted,
  };
}

function decodePath(path: string): string[] {
  try {
    const [name, ...id] = path
      .slice(REST_PATH.length + 1)
      .split("/")
      .map(decodeURIComponent);
    return [name, id.join("/")];
  } catch {
    throw badRequest("The path has a malformed escape. Write % as %25.");
  }
}

function describe(endpoints: Map<string, Endpoint>): object[] {
  return [...new Set(endpoints.values())].map(({ name, variables, isEntity }) => ({
    path: `${REST_PATH}/${name}${isEntity ? "/{id}" : ""}`,
    variables: Object.fromEntries([...variables].map(([variable, type]) => [variable, String(type)])),
  }));
}

function failureStatus(error: GraphQLError): number {
  if (error.extensions.code === "INTERNAL_SERVER_ERROR") return 500;
  return Math.max(statusOf(error) ?? 0, 400);
}

export type RestHandler = (
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
  search: string,
  quota?: Quota,
) => Promise<void>;

export function createRestHandler(
  engine: Engine,
  catalog: Catalog,
  settings: QuerySettings,
  logger: Logger,
): RestHandler {
  const known = new WeakMap<Served, Map<string, Endpoint>>();
  return async (request, response, path, searchText, quota) => {
    const served = catalog.require();
    const endpoints = known.get(served) ?? findEndpoints(served, settings, logger);
    known.set(served, endpoints);
    const [name, id] = decodePath(path);
    if (!name) return sendJson(response, 200, { endpoints: describe(endpoints) });
    const endpoint = (id ? undefined : endpoints.get(folded(name))) ?? endpoints.get(`${folded(name)}/`);
    if (!endpoint)
      throw requestError(`There is no entity or named query "${name}". ${REST_PATH}/ lists them.`, "NOT_FOUND", 404);

    const search = new URLSearchParams(searchText);
    if (id) search.append("id", id);
    const body = request.method === "POST" ? await readBody(response, settings, quota) : "";
    const params = { query: endpoint.query, variables: variablesOf(endpoint, search, body) };
    const context = newRequestContext(request.socket, quota);
    const fast = await engine.answerFast(params, context);
    const { data, errors, extensions }: ExecutionResult =
      typeof fast === "string" ? JSON.parse(fast) : await engine.answer(params, context, fast);
    if (errors) return sendErrors(response, errors, failureStatus(errors[0]));
    if (endpoint.isEntity && !data?.[endpoint.name])
      throw requestError(`There is no ${endpoint.name} with this id.`, "NOT_FOUND", 404);
    sendJson(response, 200, { ...data, _extensions: extensions }, successHeaders(request, context.complexity));
  };
}
