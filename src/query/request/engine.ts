// Answers GraphQL requests, whatever carried them. There are two ways, with the same checks before both: the fast way
// passes on the JSON text of a planned statement, and the ordinary way executes resolvers and reports errors.

import {
  type ExecutionArgs,
  type ExecutionResult,
  execute,
  getVariableValues,
  OperationTypeNode,
  visit,
} from "graphql";
import { LRUCache } from "lru-cache";
import type { Logger } from "../../common/log.js";
import type { Reader, RunStatement, TextRow } from "../../database/reader-types.js";
import type { Catalog, Served } from "../catalog.js";
import { createMask, type Mask, overLimit, reword, statusOf, wasCutShort } from "../errors.js";
import type { QuerySettings } from "../settings.js";
import { cutPagesNote } from "../sql/response.js";
import type { Subscriptions } from "../subscriptions/subscriptions.js";
import type { ApiContext, StatementPlan, Variables } from "../types.js";
import { type Answer, type Prepared, type RequestContext, withinQuota } from "./context.js";
import { type CheckedOperation, chooseOperation, InvalidRequest, MAX_ERRORS } from "./document.js";
import type { Equivalent } from "./documents.js";
import { checkIntrospection, checkNesting } from "./limits.js";
import { createNamedOnlyCheck } from "./named-queries.js";
import { createParamsReader, type Params } from "./params.js";
import { openStream } from "./stream.js";

/** Why the fast way gave up, so that the ordinary way need not find out again. */
export interface FastPathMiss {
  refusal?: unknown;
  failure?: unknown;
  /** A statement whose row was too large, or had a failed field in it. */
  ran?: { text: string; rows: TextRow[] };
}

/** The resolvers of the project's own SQL read any number of rows. */
export interface ResolverContext extends ApiContext {
  runRows: RunStatement;
}

type RunWithCost = (text: string, values: unknown[], cost?: number) => Promise<TextRow[]>;

export interface EngineParts {
  catalog: Catalog;
  reader: Reader;
  subscriptions: Subscriptions;
  settings: QuerySettings;
  logger: Logger;
}

const MAX_PLANS = 2_000;
const MAX_PLAN_BYTES = 64_000_000;
/** A plan keeps the syntax tree and the variables that it was made from. */
const BYTES_PER_CHARACTER = 50;

export class Engine {
  readonly #readParams = createParamsReader();
  readonly answered = { fast: 0, ordinary: 0 };
  readonly #mask: Mask;
  readonly #checkNamed: ((served: Served, text: string) => void) | undefined;
  readonly #plans = new LRUCache<string, { plan?: StatementPlan }>({ max: MAX_PLANS, maxSize: MAX_PLAN_BYTES });
  readonly #parts: EngineParts;

  constructor(parts: EngineParts) {
    this.#parts = parts;
    this.#mask = createMask(parts.settings, parts.logger);
    if (parts.settings.namedQueriesOnly) this.#checkNamed = createNamedOnlyCheck(parts.settings, parts.logger);
  }

  /** The response's text, if all goes well. Never rejects. */
  async answerFast(given: unknown, context: RequestContext): Promise<string | FastPathMiss> {
    let params: Params;
    let served: Served;
    let equivalent: Equivalent;
    try {
      params = this.#readParams(given);
      served = this.#parts.catalog.require();
      this.#checkNamed?.(served, params.query);
      equivalent = served.documents.equivalent(params.query);
    } catch (refusal) {
      return { refusal };
    }
    try {
      const written = chooseOperation(equivalent.original, params.operationName);
      const variables = Object.assign(this.#coerce(served, written, params), equivalent.lifted);
      const plan = this.#planFor(served, equivalent, params, variables);
      if (!plan) return {};
      const { reader, settings } = this.#parts;
      const values = plan.bind(variables);
      const rows = await withinQuota(context, plan.cost, () => reader.run(plan.text, values, context.caller));
      const text = plan.respond(rows[0], variables);
      if (text === undefined || context.size + text.length > settings.maxResponseBytes) {
        return { ran: { text: plan.text, rows } };
      }
      context.size += text.length;
      context.complexity += written.size.fields;
      this.answered.fast++;
      return text;
    } catch (failure) {
      return wasCutShort(failure) ? { failure } : {};
    }
  }

  /** Never rejects, and its errors are fit to show. */
  async answer(given: unknown, context: RequestContext, miss: FastPathMiss = {}): Promise<Answer> {
    try {
      if (miss.refusal) throw miss.refusal;
      return await this.run(this.prepare(given), context, miss);
    } catch (error) {
      return this.refuse(error);
    }
  }

  /** Throws what `refuse` turns into a response. */
  prepare(given: unknown): Prepared {
    const params = this.#readParams(given);
    const served = this.#parts.catalog.require();
    this.#checkNamed?.(served, params.query);
    const { document } = served.documents.exact(params.query);
    const operation = chooseOperation(document, params.operationName);
    this.#coerce(served, operation, params);
    const operationName = params.operationName || undefined;
    return {
      served,
      operation,
      args: { schema: served.schema, document: document.ast, operationName, variableValues: params.variables },
    };
  }

  async run(prepared: Prepared, context: RequestContext, { failure, ran }: FastPathMiss = {}): Promise<Answer> {
    const { reader } = this.#parts;
    const { fields, introspection } = prepared.operation.size;
    context.complexity += fields;
    context.introspection += introspection;
    if (introspection > 0) checkIntrospection(context.introspection);
    this.answered.ordinary++;
    if (prepared.operation.node.operation === OperationTypeNode.SUBSCRIPTION)
      return openStream(prepared, this.#parts.subscriptions, context.quota, (result) => this.#masked(result));
    if (failure) return this.#execute(prepared.args, context, () => Promise.reject(failure));
    if (!usesUserSql(prepared)) {
      return this.#execute(prepared.args, context, async (text, values, cost = 0) =>
        text === ran?.text ? ran.rows : withinQuota(context, cost, () => reader.run(text, values, context.caller)),
      );
    }
    // The project's views are read by statements of their own, and still must see the same rows as the other fields.
    const work = (run: RunStatement): Promise<ExecutionResult> => this.#execute(prepared.args, context, run);
    return withinQuota(context, 0, () => reader.snapshot(work, context.caller)).catch((error) => this.refuse(error));
  }

  refuse(error: unknown): Required<Pick<ExecutionResult, "errors">> {
    if (!(error instanceof InvalidRequest)) return { errors: [this.#mask(error)] };
    const extensions = { code: error.code, http: { status: 400 } };
    return { errors: error.errors.map((each) => reword(each, { message: each.message, extensions })) };
  }

  #coerce({ schema }: Served, { node }: CheckedOperation, { variables }: Params): Variables {
    if (!node.variableDefinitions?.length) return {};
    checkNesting(variables, this.#parts.settings);
    const result = getVariableValues(schema, node.variableDefinitions, variables ?? {}, { maxErrors: MAX_ERRORS });
    if (result.errors) throw new InvalidRequest(result.errors, "BAD_USER_INPUT");
    return result.coerced;
  }

  #planFor({ api }: Served, { document }: Equivalent, params: Params, variables: Variables): StatementPlan | undefined {
    const { node } = chooseOperation(document, params.operationName);
    const key = `${document.id} ${node.name?.value} ${api.shapeOf(node, variables, document.fragments)}`;
    let known = this.#plans.get(key);
    if (!known) {
      known = { plan: api.plan(node, document.fragments, variables) };
      const characters = params.query.length + JSON.stringify(variables).length;
      this.#plans.set(key, known, {
        size: characters * BYTES_PER_CHARACTER + key.length + (known.plan?.text.length ?? 0),
      });
      if (known.plan && this.#parts.settings.explain) this.#parts.logger.info({ sql: known.plan.text }, "A new plan");
    }
    return known.plan;
  }

  async #execute(args: ExecutionArgs, context: RequestContext, run: RunWithCost): Promise<ExecutionResult> {
    const { settings } = this.#parts;
    const runRows: RunWithCost = async (text, values, cost) => {
      if (context.size > settings.maxResponseBytes) throw overLimit("maxResponseBytes", settings, 200);
      const rows = await run(text, values, cost);
      for (const row of rows) for (const column of row) context.size += column?.length ?? 0;
      if (context.size > settings.maxResponseBytes) throw overLimit("maxResponseBytes", settings, 200);
      return rows;
    };
    const contextValue: ResolverContext = {
      runRows,
      run: async (...given) => (await runRows(...given))[0],
      cutPages: [],
    };
    const result = await execute({ ...args, contextValue });
    const { cutPages } = contextValue;
    if (cutPages.length > 0) result.extensions = cutPagesNote(cutPages, settings);
    return this.#masked(result);
  }

  #masked(result: ExecutionResult): ExecutionResult {
    if (!result.errors) return result;
    const errors = result.errors.map(this.#mask);
    const refusal = errors.find((error) => statusOf(error) === 503 || statusOf(error) === 429);
    return refusal ? { errors: [refusal] } : { ...result, errors };
  }
}

function usesUserSql({ served, args }: Prepared): boolean {
  if (served.userFields.length === 0) return false;
  const names = new Set<string>();
  visit(args.document, { Field: ({ name }) => void names.add(name.value) });
  return served.userFields.some((name) => names.has(name));
}
