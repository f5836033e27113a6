import type { RpcLog } from "../types.js";
import { EVERY_LOG, type Probe, unlessRefused } from "./probe.js";
import type { Span } from "./query.js";

/** No endpoint is known to give up on ranges this narrow. */
const SAFE_WIDTH = 100;
const SAMPLE_WIDTHS = [1, 30, 1000];

/**
 * Finds out whether an endpoint answers a wide range with nothing, where it should refuse it. A range as wide is
 * asked for a log that is known to exist.
 */
export class EmptyRangeCheck {
  #trustedWidth = SAFE_WIDTH;
  #witness: RpcLog | undefined;
  #unchecked = 0;

  async isFalselyEmpty(probe: Probe, span: Span, logs: RpcLog[]): Promise<boolean> {
    const width = span.to - span.from + 1;
    if (logs.length > 0) this.#witness = logs[logs.length - 1];
    else if (width > this.#trustedWidth) {
      const witness = this.#witness ?? (await this.#findWitness(probe, span));
      if (!witness) return false;
      this.#witness = witness;
      if (await isMissed(probe, witness, width)) return true;
    }
    this.#trustedWidth = Math.max(this.#trustedWidth, width);
    return false;
  }

  /** Any log will do. On a chain that has none, the search is repeated ever more rarely. */
  async #findWitness(probe: Probe, { from, to }: Span): Promise<RpcLog | undefined> {
    if (!Number.isInteger(Math.log2(++this.#unchecked))) return undefined;
    for (const width of SAMPLE_WIDTHS) {
      if (width > to - from) break;
      const logs = await unlessRefused(probe.logs(EVERY_LOG, { from: to - width + 1, to }));
      if (logs?.length !== 0) return logs?.[0];
    }
    return undefined;
  }
}

async function isMissed(probe: Probe, { address, topics, blockNumber }: RpcLog, width: number): Promise<boolean> {
  const height = Number(blockNumber);
  const query = { addresses: [address], topics: topics.map((topic) => [topic]) };
  const from = Math.max(0, Math.min(height, probe.endpoint.head - width + 1));
  const wide = await unlessRefused(probe.logs(query, { from, to: from + width - 1 }));
  // The log itself may have gone in a reorg.
  return wide?.length === 0 && (await probe.logs(query, { from: height, to: height })).length > 0;
}
