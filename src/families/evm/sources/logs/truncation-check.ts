import type { RpcLog } from "../../sync/types.js";
import { logsFromReceipts } from "../receipts.js";
import { type Probe, unlessRefused } from "./probe.js";
import { matcherOf, type Span } from "./query.js";
import type { LogQuery } from "./types.js";

const MIN_CAP = 100;

function isRound(count: number): boolean {
  return count % (count < 1000 ? 50 : 500) === 0 || Number.isInteger(Math.log2(count));
}

function heightOf(log: RpcLog): number {
  return Number(log.blockNumber);
}

/**
 * Finds out whether an endpoint cuts results off without saying so. Such a cap is at least the largest count that it
 * has sent, so only a reply that sets or equals that record needs a check.
 */
export class TruncationCheck {
  /** The count at which it is known to cut. */
  cap: number | undefined;
  #record = 0;
  /** Replies with the record count that are whole or being checked, by shape. An even chain repeats one shape. */
  readonly #verdicts = new Map<string, Promise<boolean>>();

  /** `refusesOpenly` says that the endpoint is known to answer too many results with an error. */
  async isCut(
    probe: Probe,
    query: LogQuery,
    span: Span,
    logs: RpcLog[],
    count: number,
    refusesOpenly: boolean,
  ): Promise<boolean> {
    if (count > this.#record) {
      this.#record = count;
      this.#verdicts.clear();
      this.cap = undefined;
    }
    if (count < Math.max(MIN_CAP, this.#record) || logs.length === 0) return false;
    if (count === this.cap) return true;

    const last = heightOf(logs[logs.length - 1]);
    const inLastBlock = logs.length - 1 - logs.findLastIndex((log) => heightOf(log) < last);
    const shape = `${span.to - span.from} ${last - heightOf(logs[0])} ${inLastBlock}`;
    // Another caller's check may have failed or been aborted, which settles nothing.
    let cut = await this.#verdicts.get(shape)?.catch(() => undefined);
    if (cut === undefined) {
      const isSuspect = isRound(count) || this.#verdicts.size > 0;
      const verdict = findsMore(probe, query, span, logs, isSuspect && !refusesOpenly);
      this.#verdicts.set(shape, verdict);
      cut = await verdict;
    }
    if (cut && count === this.#record) this.cap = count;
    return cut;
  }
}

/** Asks again in parts that each hold fewer logs: for the ends of the range, or for all of it if `thorough`. */
async function findsMore(
  probe: Probe,
  query: LogQuery,
  span: Span,
  logs: RpcLog[],
  thorough: boolean,
): Promise<boolean> {
  const [first, middle, last] = [0, logs.length >> 1, logs.length - 1].map((index) => heightOf(logs[index]));
  async function hasMore(from: number, to: number): Promise<boolean> {
    if (from > to) return false;
    const known = logs.filter((log) => heightOf(log) >= from && heightOf(log) <= to);
    return (await probe.logs(query, { from, to })).length > known.length;
  }
  if (first < last) {
    const split = thorough ? Math.max(middle, first + 1) : last;
    return (await hasMore(split, span.to)) || (thorough && (await hasMore(span.from, split - 1)));
  }
  if ((await hasMore(last + 1, span.to)) || (await hasMore(span.from, first - 1))) return true;
  const all = await unlessRefused(logsFromReceipts(probe.ask, { height: first, hash: span.hash }, {}));
  return (all?.filter(matcherOf(query)).length ?? 0) > logs.length;
}
