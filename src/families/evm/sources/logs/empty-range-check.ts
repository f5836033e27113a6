import { expectRpcError, TOO_BIG } from "../../../../rpc/error.js";
import { MAX_MARGIN } from "../../../../sync/head/head.js";
import type { RpcLog } from "../../sync/types.js";
import { EVERY_LOG, type Probe, unlessRefused } from "./probe.js";
import type { Span } from "./query.js";

/** No endpoint is known to give up on ranges this narrow. */
const SAFE_WIDTH = 100;
/** On a busy chain the first sample has a log, so only a quiet one is asked for the wider ones. */
const FIRST_SAMPLES = [1, 10, 100, 100, 100, 200, 500, 1000];
/** A chain that began quietly is seldom still so at its head. */
const HEAD_SAMPLES = [1, 10, 100, 1000];

/**
 * Finds out whether an endpoint answers a wide range with nothing, where it should refuse it. A range as wide is
 * asked for a log that is known to exist.
 */
export class EmptyRangeCheck {
  #trustedWidth = SAFE_WIDTH;
  #searches = 0;
  #hasSearched = false;

  async isFalselyEmpty(probe: Probe, span: Span, logs: RpcLog[]): Promise<boolean> {
    const width = span.to - span.from + 1;
    if (logs.length === 0 && width > this.#trustedWidth) {
      let finding = await askAround(probe, probe.lastSeen.log, width);
      finding ??= await askAround(probe, await this.#findAnyLog(probe, span), width);
      if (finding !== "found") return finding === "missed";
    }
    this.#trustedWidth = Math.max(this.#trustedWidth, width);
    return false;
  }

  /** On a chain that has no logs, the search is repeated ever more rarely. */
  async #findAnyLog(probe: Probe, span: Span): Promise<RpcLog | undefined> {
    if (!Number.isInteger(Math.log2(++this.#searches)) && this.#hasSearched) return undefined;
    const log = this.#hasSearched
      ? await firstLogIn(probe, startOf(span, [SAFE_WIDTH]))
      : ((await firstLogIn(probe, startOf(span, FIRST_SAMPLES))) ?? (await firstLogIn(probe, nearHead(probe))));
    this.#hasSearched ||= !log;
    return log;
  }
}

/** Ranges of these widths, one after the other, for as far as they fit. */
function* startOf(span: Span, widths: number[]): Iterable<Span> {
  let { from } = span;
  for (const width of widths) {
    if (from > span.to) return;
    yield { from, to: Math.min(span.to, from + width - 1) };
    from += width;
  }
}

/** The newest blocks come last, since a replica that lacks them would seem to give up on the wide range. */
function nearHead({ endpoint: { head } }: Probe): Span[] {
  const endingAt = (to: number, width: number): Span => ({ from: Math.max(0, to - width + 1), to });
  const settled = HEAD_SAMPLES.map((width) => endingAt(head - MAX_MARGIN, width));
  return [...settled, endingAt(head, MAX_MARGIN)].filter(({ to }) => to >= 0);
}

async function firstLogIn(probe: Probe, samples: Iterable<Span>): Promise<RpcLog | undefined> {
  for (const sample of samples) {
    const logs = await unlessRefused(probe.logs(EVERY_LOG, sample));
    if (logs?.length !== 0) return logs?.[0];
  }
  return undefined;
}

/** Undefined if the endpoint does not have the log at all, because it lags, has pruned it, or has seen a reorg. */
async function askAround(
  probe: Probe,
  log: RpcLog | undefined,
  width: number,
): Promise<"found" | "missed" | undefined> {
  const height = Number(log?.blockNumber);
  const { head } = probe.endpoint;
  if (!log || height > head) return undefined;
  const query = { addresses: [log.address], topics: log.topics.map((topic) => [topic]) };
  const from = Math.max(0, Math.min(height, head - width + 1));
  try {
    if ((await probe.logs(query, { from, to: from + width - 1 })).length > 0) return "found";
    return (await probe.logs(query, { from: height, to: height })).length > 0 ? "missed" : undefined;
  } catch (error) {
    const { meaning } = expectRpcError(error);
    if (meaning === "history-pruned") return undefined;
    if (TOO_BIG.includes(meaning)) return "found";
    throw error;
  }
}
