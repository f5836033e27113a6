// The RPC thread's side of a `ChainReader`.

import { type CompletionParts, completeSegment } from "./complete.js";
import { MAX_BATCH_BYTES, type PartFetcher } from "./parts/part-fetcher.js";
import type { StateCalls } from "./parts/state-calls.js";
import { packPayload } from "./payload/payload.js";
import type { PartsRequest, SyncRequest } from "./protocol.js";

export interface ServeParts extends CompletionParts {
  parts: PartFetcher;
  calls: StateCalls;
  /** Undefined while guessing is off. The handlers' side then asks for each thing as it needs it. */
  guessCounts: { guessed: number; wasted: number } | undefined;
}

/** A guess must not hold up the calls that went out with it. */
const ATTEMPTS_OF_A_GUESS = 3;

export async function serve(engine: ServeParts, request: SyncRequest, signal: AbortSignal): Promise<unknown> {
  const { plan, predicted, calls, wildcards, guessCounts } = engine;
  const mayGuess = guessCounts !== undefined;
  switch (request.kind) {
    case "watch":
      for (const child of request.children) plan.addChild(child);
      if (request.reached !== plan.reached) predicted.judge(request.reached);
      plan.reached = request.reached;
      wildcards.judge(request.reached);
      return plan.version;
    case "prefetch":
      return plan.setPrefetch(request.rule, mayGuess && request.on);
    case "complete":
      return completeSegment(engine, mayGuess ? request : { ...request, factoryEvent: undefined, guesses: [] }, signal);
    case "parts":
      return fetchMissed(engine, mayGuess ? request : { ...request, blocks: request.blocks.slice(0, 1) }, signal);
    case "call":
      return calls.make(request.call, { signal, urgent: true });
    case "calls-ahead": {
      if (!mayGuess) return [];
      guessCounts.guessed += request.calls.length;
      const options = { signal, attempts: ATTEMPTS_OF_A_GUESS };
      return Promise.all(request.calls.map((call) => calls.make(call, options).catch(() => undefined)));
    }
    case "calls-wasted":
      if (mayGuess) guessCounts.wasted += request.count;
  }
}

async function fetchMissed({ parts }: ServeParts, request: PartsRequest, signal: AbortSignal): Promise<Uint8Array> {
  let bytes = 0;
  const list = request.blocks.filter(({ wants }) => {
    const fits = bytes < MAX_BATCH_BYTES;
    bytes += parts.weigh(wants);
    return fits;
  });
  const [missed, ...ahead] = await parts.fetch(list, { final: request.final, signal, urgent: true });
  const all = await Promise.all([missed, ...ahead.map((block) => block.catch(() => undefined))]);
  const fetched = all.filter((block) => block !== undefined);
  return packPayload({ meta: null, blocks: fetched.map(({ block }) => block), parts: fetched.flatMap((b) => b.parts) });
}
