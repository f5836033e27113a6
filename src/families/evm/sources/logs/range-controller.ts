// How many blocks to ask one endpoint for. Pure: each function takes the state and what happened, and gives the next.

import type { RangeSettings } from "../../../../project/manifest.js";
import { afterAccepted, afterRefused, afterStated, allowedBy, type Ceiling } from "../../../../rpc/ceiling.js";
import type { RpcMeaning } from "../../../../rpc/dialect.js";
import { DEFAULT_TIMEOUT_MS } from "../../../../rpc/dispatcher.js";
import type { Hint } from "../../../../rpc/error.js";

const FIRST_WIDTH = 10_000;
const MAX_WIDTH = 10_000_000;
const GROWTH = 4;
const MIN_GROWTH = 1.05;
/** A reply emptier than this says too little about the density of logs. */
const TELLING_FULLNESS = 0.03;
const TARGET_BYTES = 5 * 2 ** 20;
/** The shares of the result cap and of the time-out to aim at, which leave room for denser blocks. */
const RESULTS_SHARE = 0.8;
const TIME_SHARE = 0.25;
/** A crowded stretch or a slow spell passes, so such a refusal is soon put to the test again. */
const CROWDED_PATIENCE = 3;

/** What holds for every query on the endpoint. */
export interface Limits {
  /** The widest range that it has answered. */
  answered: number;
  blocks?: Ceiling;
  results?: number;
}

/** What holds for one query, around the blocks last asked for. */
export interface QueryPace {
  width: number;
  /** The width last answered. */
  answered: number;
  crowded?: Ceiling;
}

export interface RangeState {
  limits: Limits;
  pace: QueryPace;
}

export interface RangeAnswer {
  width: number;
  logs: number;
  bytes: number;
  milliseconds: number;
}

export interface RangeRefusal {
  width: number;
  meaning: RpcMeaning;
  hint: Hint;
}

export function firstPace(settings: RangeSettings): QueryPace {
  return { width: settings.initialBlockInterval ?? FIRST_WIDTH, answered: 0 };
}

export function nextWidth(settings: RangeSettings, { limits, pace }: RangeState): number {
  const crowded = settings.accelerationAdditive === undefined ? pace.crowded : undefined;
  const width = Math.min(
    pace.width,
    settings.intervalCeiling ?? Infinity,
    allowedBy(limits.blocks),
    allowedBy(crowded),
  );
  return Math.max(1, Math.floor(width));
}

export function afterAnswer(settings: RangeSettings, state: RangeState, answer: RangeAnswer): RangeState {
  const { limits, pace } = state;
  const { width } = answer;
  const results = answer.logs > (limits.results ?? Infinity) ? undefined : limits.results;
  const next =
    settings.accelerationAdditive === undefined
      ? widthToFit(settings, state, answer, results)
      : Math.max(nextWidth(settings, state), width + settings.accelerationAdditive);
  return {
    limits: { answered: Math.max(limits.answered, width), blocks: afterAccepted(limits.blocks, width), results },
    pace: { width: next, answered: width, crowded: afterAccepted(pace.crowded, width) },
  };
}

/** Scales the range so that a reply as dense as this one would be as full as it should be. */
function widthToFit(settings: RangeSettings, state: RangeState, answer: RangeAnswer, results = Infinity): number {
  const fullness = Math.max(answer.logs / (results * RESULTS_SHARE), answer.bytes / TARGET_BYTES);
  const fits = fullness > TELLING_FULLNESS ? answer.width / fullness : MAX_WIDTH;
  // A slow answer only slows the growth, since the endpoint may be as slow with any range.
  const timeToSpare = ((settings.queryTimeoutMillis ?? DEFAULT_TIMEOUT_MS) * TIME_SHARE) / answer.milliseconds;
  const grown = Math.ceil(answer.width * Math.min(GROWTH, Math.max(MIN_GROWTH, timeToSpare)));
  return Math.max(1, Math.floor(Math.min(fits, Math.max(state.pace.width, grown))));
}

export function afterRefusal(settings: RangeSettings, state: RangeState, refusal: RangeRefusal): RangeState {
  const { limits, pace } = state;
  const { width, meaning, hint } = refusal;
  const hinted = hint.blocks !== undefined && hint.blocks < width ? hint.blocks : undefined;
  const isHardCap = meaning === "range-too-wide";
  const ceiling = isHardCap
    ? afterStated(limits.blocks, width, hinted, limits.answered)
    : afterRefused(pace.crowded, width, pace.answered, CROWDED_PATIENCE);
  const narrower =
    settings.backoffMultiplicative === undefined
      ? (hinted ?? (ceiling.accepted || roundHalf(width)))
      : Math.min(hinted ?? width, Math.floor(width * settings.backoffMultiplicative));
  const next = Math.max(1, Math.min(pace.width, narrower, width - 1));
  if (isHardCap) return { limits: { ...limits, blocks: ceiling }, pace: { ...pace, width: next } };
  const results = meaning === "too-many-results" ? (hint.limit ?? limits.results) : limits.results;
  return { limits: { ...limits, results }, pace: { width: next, answered: 0, crowded: ceiling } };
}

/** Providers' limits are round numbers, so one of 1, 2, 5, 10, 20 and so on often hits the limit exactly. */
function roundHalf(width: number): number {
  const half = Math.max(1, width / 2);
  const unit = 10 ** Math.floor(Math.log10(half));
  return unit * ([5, 2].find((step) => step * unit <= half) ?? 1);
}
