// The RPC thread's side of a `ChainReader`.

import { completeSegment } from "./complete.js";
import type { SyncContext } from "./context.js";
import { BATCH_BYTES } from "./fetch/block-parts.js";
import { packPayload } from "./payload/payload.js";
import type { PartsRequest, SyncRequest } from "./protocol.js";

/** A guess must not hold up the calls that went out with it. */
const ATTEMPTS_OF_A_GUESS = 3;

export async function serve(context: SyncContext, request: SyncRequest, signal: AbortSignal): Promise<unknown> {
  const { plan, coming, calls, breadth } = context;
  switch (request.kind) {
    case "watch":
      for (const watch of request.watches) plan.watch(watch);
      if (request.reached !== plan.reached) coming.judge(request.reached);
      plan.reached = request.reached;
      breadth.judge(request.reached);
      return plan.version;
    case "habit":
      return plan.setHabit(request.habit, request.on);
    case "complete":
      return completeSegment(context, request, signal);
    case "parts":
      return fetchMissed(context, request, signal);
    case "call":
      return calls.make(request.call, { signal, urgent: true });
    case "calls-ahead": {
      const options = { signal, attempts: ATTEMPTS_OF_A_GUESS };
      return Promise.all(request.calls.map((call) => calls.make(call, options).catch(() => undefined)));
    }
  }
}

async function fetchMissed({ parts }: SyncContext, request: PartsRequest, signal: AbortSignal): Promise<Uint8Array> {
  let bytes = 0;
  const list = request.blocks.filter(({ wants }) => {
    const fits = bytes < BATCH_BYTES;
    bytes += parts.weigh(wants);
    return fits;
  });
  const [missed, ...ahead] = await parts.fetch(list, { final: request.final, signal, urgent: true });
  const all = await Promise.all([missed, ...ahead.map((block) => block.catch(() => undefined))]);
  const fetched = all.filter((block) => block !== undefined);
  return packPayload({ meta: null, blocks: fetched.map(({ block }) => block), parts: fetched.flatMap((b) => b.parts) });
}
