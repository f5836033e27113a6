// Fetches what a segment lacks for dynamic sources that were created after it was planned.

import type { Header, PackedBlock } from "../chain/blocks.js";
import { orphaned } from "./errors.js";
import type { HeadTracker } from "./head/head.js";
import type { Headers } from "./head/headers.js";
import { mergeBlocks } from "./payload/blocks.js";
import { packPayload } from "./payload/payload.js";
import { coveredByAny, guessesToList } from "./plan/factory-events.js";
import type { Needs } from "./plan/needs.js";
import type { Plan } from "./plan/plan.js";
import type { PredictedChildren } from "./plan/predicted-children.js";
import type { Wildcards } from "./plan/wildcards.js";
import type { CompleteRequest, Completion } from "./protocol.js";
import type { LinkedBlocks } from "./ranges/linked-blocks.js";
import type { RangeReader } from "./ranges/range-reader.js";
import type { Assembler } from "./stream/assembler.js";
import type { Deliveries } from "./stream/deliveries.js";

export interface CompletionParts {
  plan: Plan;
  predicted: PredictedChildren;
  wildcards: Wildcards;
  assembler: Assembler;
  ranges: RangeReader;
  linked: LinkedBlocks;
  head: HeadTracker;
  headers: Headers;
  deliveries: Deliveries;
}

/**
 * The most items fetched for new children while handlers wait. Beyond that the segment is cut short, since a new stream
 * fetches ahead and is quicker.
 */
const MAX_AWAITED_ITEMS = 20_000;

export async function completeSegment(
  engine: CompletionParts,
  request: CompleteRequest,
  signal: AbortSignal,
): Promise<Uint8Array> {
  const { plan, predicted, wildcards, assembler, ranges, headers, deliveries } = engine;
  const { from, to, final, last, coverage } = request;
  if (request.widen) wildcards.widen(request.widen.template, to - from + 1, request.widen.requests);
  if (request.factoryEvent) predicted.learn(request.factoryEvent);
  const guesses = predicted.expect(request.guesses);
  const isGuessed = coveredByAny(coverage.guessed);
  const children = [...plan.childrenSince(coverage.version), ...guesses];
  const uncovered = children.filter((child) => !coverage.wildcard.includes(child.template) && !isGuessed(child));
  const needs = plan.addedNeeds(uncovered, from, to, coverage.version);
  const meta: Completion = { ...coverage, version: needs.version, to };
  if (needs.filters.length + needs.blocks.length === 0) return packPayload({ meta, blocks: [], parts: [] });

  const rangedTo = await believedThrough(engine, needs, request);
  const near = wildcards.nearHead(needs);
  const range = { from, upTo: rangedTo, enough: MAX_AWAITED_ITEMS };
  if (!final && last) deliveries.noteInWork({ from, to, last });
  const [ranged, nearHead] = await Promise.all([
    rangedTo >= from ? ranges.readTogether(needs.filters, range, { final, signal }) : undefined,
    rangedTo < to ? readNearHead(engine, near.needs, request, rangedTo, signal) : [],
  ]);
  if (ranged && ranged.to < rangedTo) meta.to = ranged.to;
  const blocks = mergeBlocks(plan.model, [ranged?.blocks ?? [], meta.to < to ? [] : nearHead]);
  const planned = assembler.cut({ from, to: meta.to, needs, wildcard: [], blocks }, true);
  const contents = await assembler.fill(planned, { final, signal, urgent: true });

  // What was asked for by height belongs to the segment only if the segment is still canonical.
  if (ranged && !final && last) {
    if ((await headers.atOrBelow(last.height, { signal, urgent: true })).hash !== last.hash) throw orphaned(last);
  }
  // The range and the blocks near the head are recorded apart, since the range was not asked about children created
  // after it. A final range is cached already.
  const found = { needs, wildcard: [], blocks: contents.blocks };
  if (!final) deliveries.add({ ...found, from, to: Math.min(rangedTo, meta.to) }, false);
  deliveries.add({ ...found, from: Math.max(from, rangedTo + 1), to: meta.to }, final);
  const wildcard = (ranged?.wildcard ?? near.wildcard).filter(
    (template) => rangedTo === to || near.wildcard.includes(template),
  );
  meta.wildcard = [...coverage.wildcard, ...wildcard];
  meta.guessed = [
    ...guessesToList(coverage.guessed ?? [], meta.wildcard),
    ...guessesToList(guesses, meta.wildcard, ranged?.skipped),
  ];
  return packPayload({ meta, ...contents });
}

/** The height up to which a range query is reliable, since no replica lags behind it or the cache has it. */
async function believedThrough(
  engine: CompletionParts,
  needs: Needs,
  { from, to, final }: CompleteRequest,
): Promise<number> {
  const safe = engine.head.replicaSafeHeight;
  if (to <= safe) return to;
  return Math.max(safe, final ? await engine.ranges.cachedThrough(needs.filters, from, to) : from - 1);
}

async function readNearHead(
  engine: CompletionParts,
  needs: Needs,
  request: CompleteRequest,
  after: number,
  signal: AbortSignal,
): Promise<PackedBlock[]> {
  const chain = await engine.headers.link(await topOf(engine, request, signal), after, signal);
  // The stream runs ahead of the handlers, and may have given these blocks their second reading already.
  const isLastReading = request.final || after < (engine.head.final?.height ?? -1);
  return engine.linked.read(needs, chain, { signal, isLastReading });
}

async function topOf({ headers }: CompletionParts, request: CompleteRequest, signal: AbortSignal): Promise<Header> {
  const { to, final, last } = request;
  const options = { signal, urgent: true };
  if (!last || (final && last.height < to)) return headers.atOrBelow(to, options);
  return headers.of(last, options);
}
