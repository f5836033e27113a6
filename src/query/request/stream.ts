// A subscription, as the stream of results that WebSocket and server-sent events carry.

import { createSourceEventStream, type ExecutionResult, execute, locatedError } from "graphql";
import type { Quota } from "../access/quota.js";
import type { Subscriptions } from "../subscriptions/subscriptions.js";
import type { EventResult } from "../subscriptions/types.js";
import type { SubscriptionContext } from "../types.js";
import type { Answer, Prepared } from "./context.js";

/** `mask` makes a result's errors fit to show. */
export async function openStream(
  { served, args }: Prepared,
  subscriptions: Subscriptions,
  quota: Quota | undefined,
  mask: (result: ExecutionResult) => ExecutionResult,
): Promise<Answer> {
  const contextValue: SubscriptionContext = {
    subscribe: (plan) => subscriptions.subscribe(served, plan, args.document, quota),
  };
  const source = await createSourceEventStream({ ...args, contextValue });
  if (!(Symbol.asyncIterator in source)) return mask(source);
  const events = (source as AsyncIterable<EventResult>)[Symbol.asyncIterator]();

  async function check(result: ExecutionResult): Promise<IteratorResult<ExecutionResult>> {
    const [rootValue] = Object.values(result.data ?? {});
    return { value: mask({ ...result, ...(await execute({ ...args, rootValue })) }) };
  }
  // Not a generator, whose `return` would wait for the next event.
  const results: AsyncIterableIterator<ExecutionResult> = {
    [Symbol.asyncIterator]: () => results,
    next: () =>
      events.next().then(
        ({ done, value }) => {
          if (done) return { done, value: undefined };
          return value.needsChecking ? check(value.result) : { value: value.result };
        },
        (error) => ({ value: mask({ errors: [locatedError(error, undefined)] }) }),
      ),
    return: async () => {
      await events.return?.();
      return { done: true, value: undefined };
    },
  };
  return results;
}
