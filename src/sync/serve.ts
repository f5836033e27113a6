// The RPC thread's side of a `ChainReader`.

import type { SyncContext } from "./context.js";
import { BATCH_BYTES } from "./fetch/block-parts.js";
import type { FetchedLogs } from "./fetch/range-logs.js";
import { mergeBlocks, orphaned } from "./payload/log-blocks.js";
import { packPayload } from "./payload/payload.js";
import type { Needs } from "./plan/plan.js";
import type { CompleteRequest, Coverage, PartsRequest, SyncRequest } from "./protocol.js";
import { readLinked } from "./stream/follower.js";

/** A guess must not hold up the calls that went out with it. */
const ATTEMPTS_OF_A_GUESS = 3;

export async function serve(context: SyncContext, request: SyncRequest, signal: AbortSignal): Promise<unknown> {
  const { plan, calls, breadth } = context;
  switch (request.kind) {
    case "watch":
      for (const watch of request.watches) plan.watch(watch);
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

async function completeSegment(
  context: SyncContext,
  request: CompleteRequest,
  signal: AbortSignal,
): Promise<Uint8Array> {
  const { plan, breadth, assembler } = context;
  const { from, to, final, coverage } = request;
  for (const template of request.widen) breadth.widen(template);
  const watches = [...plan.watchesSince(coverage.version), ...request.guesses];
  const uncovered = watches.filter(({ template }) => !coverage.wide.includes(template));
  const needs = plan.addedNeeds(uncovered, from, to, coverage.version);
  const { blocks, wide } = await readAgain(context, needs, request, signal);
  const draft = assembler.draft({ from, to, needs, blocks }, true);
  const contents = await assembler.fill(draft, { final, signal, urgent: true });
  await assertUnchanged(context, request, needs, signal);
  const meta: Coverage = { version: needs.version, wide: [...coverage.wide, ...wide] };
  return packPayload({ meta, ...contents });
}

/** The first height of a segment that is so near the head that it must be tied to the segment's last block. */
function firstLinked({ head, headers }: SyncContext, { from, to, last }: CompleteRequest): number {
  return last && headers.known(last.hash) ? Math.max(from, Math.min(to, head.settled) + 1) : to + 1;
}

async function readAgain(
  context: SyncContext,
  needs: Needs,
  request: CompleteRequest,
  signal: AbortSignal,
): Promise<FetchedLogs> {
  const { headers, rangeLogs, unsettled } = context;
  const { from, to, final, last } = request;
  const nothingToRead = needs.logs.length + needs.blocks.length === 0;
  if (nothingToRead) return { to, blocks: [], wide: [] };
  const isCached = final && to > context.head.settled && (await rangeLogs.cachedThrough(needs.logs, from, to)) === to;
  if (last && to > context.head.settled && !isCached && !headers.known(last.hash)) {
    headers.remember(await headers.blockOf(last, false, { signal, urgent: true }));
  }
  const split = isCached ? to + 1 : firstLinked(context, request);
  const top = last && headers.known(last.hash);
  const ranged = split > from ? await rangeLogs.readAll(needs.logs, from, split - 1, { final, signal }) : undefined;
  if (!top || split > to) return ranged ?? { to, blocks: [], wide: [] };

  const linked = await readLinked(context, needs, await headers.link(top, split - 1, signal), signal);
  const withLogs = linked.filter((block) => block.count > 0);
  const ranges = needs.logs.map(({ query }) => ({ query, from: split, to, blocks: withLogs }));
  unsettled.hold(top, ranges, []);
  if (final) unsettled.settle(top);
  return { to, blocks: mergeBlocks([ranged?.blocks ?? [], linked]), wide: [] };
}

/** What was asked for by height belongs to the segment only if the segment is still canonical. */
async function assertUnchanged(
  { head, headers }: SyncContext,
  { from, final, last }: CompleteRequest,
  needs: Needs,
  signal: AbortSignal,
): Promise<void> {
  if (final || !last || from > head.settled || needs.logs.length + needs.blocks.length === 0) return;
  if ((await headers.atOrBelow(last.height, { signal, urgent: true })).hash !== last.hash) throw orphaned(last);
}
