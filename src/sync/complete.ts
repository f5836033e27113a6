// Fetches what a segment lacks for dynamic sources that were created after it was planned.

import type { SyncContext } from "./context.js";
import type { Header } from "./head/headers.js";
import { mergeBlocks, orphaned } from "./payload/log-blocks.js";
import type { LogBlock } from "./payload/log-codec.js";
import { packPayload } from "./payload/payload.js";
import { coveredByAny, guessesToList } from "./plan/announcement.js";
import type { Needs } from "./plan/plan.js";
import type { CompleteRequest, Completion } from "./protocol.js";
import { readLinked } from "./stream/follower.js";

/** Handlers wait for these logs and nothing is fetched meanwhile, so a new stream is the quicker way to any more. */
const MOST_AWAITED_LOGS = 20_000;

export async function completeSegment(
  context: SyncContext,
  request: CompleteRequest,
  signal: AbortSignal,
): Promise<Uint8Array> {
  const { plan, coming, breadth, assembler, rangeLogs, headers, unsettled } = context;
  const { from, to, final, last, coverage } = request;
  if (request.widen) breadth.widen(request.widen.template, to - from + 1, request.widen.requests);
  if (request.announcement) coming.learn(request.announcement);
  const guesses = coming.expect(request.guesses);
  const isGuessed = coveredByAny(coverage.guessed);
  const watches = [...plan.watchesSince(coverage.version), ...guesses];
  const uncovered = watches.filter((watch) => !coverage.wide.includes(watch.template) && !isGuessed(watch));
  const needs = plan.addedNeeds(uncovered, from, to, coverage.version);
  const meta: Completion = { ...coverage, version: needs.version, to };
  if (needs.logs.length + needs.blocks.length === 0) return packPayload({ meta, blocks: [], parts: [] });

  const rangedTo = await believedThrough(context, needs, request);
  const near = breadth.nearHead(needs);
  const range = { from, upTo: rangedTo, enough: MOST_AWAITED_LOGS };
  if (!final && last) unsettled.noteInWork({ from, to, last });
  const [ranged, linked] = await Promise.all([
    rangedTo >= from ? rangeLogs.readTogether(needs.logs, range, { final, signal }) : undefined,
    rangedTo < to ? readNearHead(context, near.needs, request, rangedTo, signal) : [],
  ]);
  if (ranged && ranged.to < rangedTo) meta.to = ranged.to;
  const blocks = mergeBlocks([ranged?.blocks ?? [], meta.to < to ? [] : linked]);
  const draft = assembler.draft({ from, to: meta.to, needs, wide: [], blocks }, true);
  const contents = await assembler.fill(draft, { final, signal, urgent: true });

  // What was asked for by height belongs to the segment only if the segment is still canonical.
  if (ranged && !final && last) {
    if ((await headers.atOrBelow(last.height, { signal, urgent: true })).hash !== last.hash) throw orphaned(last);
  }
  // Noted apart, since the range was not asked about the children that are created after it. A final one is cached.
  const found = { needs, wide: [], blocks: contents.blocks };
  if (!final) unsettled.add({ ...found, from, to: Math.min(rangedTo, meta.to) }, false);
  unsettled.add({ ...found, from: Math.max(from, rangedTo + 1), to: meta.to }, final);
  const wide = (ranged?.wide ?? near.wide).filter((template) => rangedTo === to || near.wide.includes(template));
  meta.wide = [...coverage.wide, ...wide];
  meta.guessed = [
    ...guessesToList(coverage.guessed ?? [], meta.wide),
    ...guessesToList(guesses, meta.wide, ranged?.skipped),
  ];
  return packPayload({ meta, ...contents });
}

/** The height up to which a range can be believed. */
async function believedThrough(
  context: SyncContext,
  needs: Needs,
  { from, to, final }: CompleteRequest,
): Promise<number> {
  const { settled } = context.head;
  if (to <= settled) return to;
  return Math.max(settled, final ? await context.rangeLogs.cachedThrough(needs.logs, from, to) : from - 1);
}

async function readNearHead(
  context: SyncContext,
  needs: Needs,
  request: CompleteRequest,
  after: number,
  signal: AbortSignal,
): Promise<LogBlock[]> {
  const chain = await context.headers.link(await topOf(context, request, signal), after, signal);
  // The stream runs ahead of the handlers, and may have given these blocks their second reading already.
  const isLastReading = request.final || after < (context.head.final?.height ?? -1);
  return readLinked(context, needs, chain, { signal, isLastReading });
}

async function topOf({ headers }: SyncContext, request: CompleteRequest, signal: AbortSignal): Promise<Header> {
  const { to, final, last } = request;
  const options = { signal, urgent: true };
  if (!last || (final && last.height < to)) return headers.atOrBelow(to, options);
  return headers.known(last.hash) ?? headers.remember(await headers.blockOf(last, false, options));
}
