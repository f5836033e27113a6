// A request's parameters, with Apollo's automatic persisted queries.

import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { badRequest, requestError } from "../errors.js";

export interface Params {
  query: string;
  operationName?: string | null;
  variables?: Record<string, unknown> | null;
}

const MAX_PERSISTED = 5_000;
const MAX_PERSISTED_TEXT = 10_000_000;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function createParamsReader(): (given: unknown) => Params {
  const persisted = new LRUCache<string, string>({
    max: MAX_PERSISTED,
    maxSize: MAX_PERSISTED_TEXT,
    sizeCalculation: (text) => text.length + 1,
  });

  function persistedText(reference: unknown, query: unknown): string {
    if (!isRecord(reference) || reference.version !== 1 || typeof reference.sha256Hash !== "string") {
      throw badRequest('"persistedQuery" must have "version": 1 and a "sha256Hash".');
    }
    if (typeof query === "string") {
      const hash = createHash("sha256").update(query).digest("hex");
      if (hash !== reference.sha256Hash.toLowerCase()) throw badRequest('"sha256Hash" is not the hash of "query".');
      persisted.set(hash, query);
      return query;
    }
    const text = persisted.get(reference.sha256Hash.toLowerCase());
    // Clients look for this very message before they send the whole query.
    if (text === undefined) throw requestError("PersistedQueryNotFound", "PERSISTED_QUERY_NOT_FOUND", 200);
    return text;
  }

  return (given) => {
    if (!isRecord(given)) throw badRequest('A request must be a JSON object, as in {"query": "{ __typename }"}.');
    const { query, operationName = null, variables = null, extensions = null } = given;
    if (operationName !== null && typeof operationName !== "string")
      throw badRequest('"operationName" must be a string.');
    if (variables !== null && !isRecord(variables)) throw badRequest('"variables" must be an object.');
    if (extensions !== null && !isRecord(extensions)) throw badRequest('"extensions" must be an object.');
    const text = extensions?.persistedQuery ? persistedText(extensions.persistedQuery, query) : query;
    if (typeof text !== "string") throw badRequest('"query" must be a string that holds a GraphQL document.');
    return { query: text, operationName, variables };
  };
}
