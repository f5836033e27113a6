import { LRUCache } from "lru-cache";
import { type Header, persist } from "../head/headers.js";
import type { LogEvidence } from "../logs/evidence.js";
import type { LogFetcher, LogQuery } from "../logs/types.js";
import { emptyBlock, keepLogs, orphaned } from "../payload/log-blocks.js";
import { type LogBlock, packLogs } from "../payload/log-codec.js";
import type { LogNeed } from "../plan/plan.js";
import { selectorOf, unite } from "../plan/queries.js";
import type { Auditor } from "../verify/auditor.js";

/** An unknown hash here is as likely an orphan as a lagging replica, and a new head tells which. */
const QUICK_RETRIES = [0, 0];
const REMEMBERED_BYTES = 8 * 1024 * 1024;

export interface LinkedOptions {
  signal: AbortSignal;
  /** The blocks are final, so they will not be read again. */
  isLastReading: boolean;
  /** A `glance` that begins no later than the chain. */
  glanced?: LogBlock[];
}

/** One request for several needs. */
export class Selection {
  readonly query: LogQuery;
  readonly key: string;
  readonly #selectors: ReturnType<typeof selectorOf>[] | undefined;

  constructor(needs: readonly LogNeed[]) {
    const queries = needs.map((need) => need.query);
    this.query = unite(queries);
    this.key = JSON.stringify(queries);
    this.#selectors = queries.length > 1 ? queries.map(selectorOf) : undefined;
  }

  pick(blocks: LogBlock[]): LogBlock[] {
    const selectors = this.#selectors;
    return selectors ? keepLogs(blocks, (log) => selectors.some((selects) => selects(log))) : blocks;
  }
}

/** Logs near the head, where an answer counts only for the blocks whose hashes it proves the node to have had. */
export class LinkedLogs {
  readonly #fetcher: LogFetcher;
  readonly #evidence: LogEvidence;
  readonly #auditor: Auditor<LogQuery, LogBlock>;
  readonly #byHash = new LRUCache<string, { key: string; block: LogBlock }>({
    maxSize: REMEMBERED_BYTES,
    sizeCalculation: ({ key, block }) => 256 + key.length + block.bytes.length,
  });

  constructor(fetcher: LogFetcher, evidence: LogEvidence, auditor: Auditor<LogQuery, LogBlock>) {
    this.#fetcher = fetcher;
    this.#evidence = evidence;
    this.#auditor = auditor;
  }

  /** An answer has turned out to be short, so none of those that are remembered is used again. */
  distrust(): void {
    this.#byHash.clear();
    this.#auditor.noteMissAtHead();
  }

  /** One node's answer for a range, which may lack blocks at its end or come from another fork. */
  async glance(selection: Selection, from: number, to: number, signal: AbortSignal): Promise<LogBlock[] | undefined> {
    const { logs, pieced } = await this.#fetcher.fetchFrom(selection.query, from, to, signal);
    return pieced ? undefined : packLogs(logs);
  }

  /** The blocks of `chain` that have logs. */
  async read(selection: Selection, chain: Header[], options: LinkedOptions): Promise<LogBlock[]> {
    const { signal, glanced, isLastReading } = options;
    const found = chain.map((header) => {
      const remembered = this.#byHash.get(header.hash);
      const holds = remembered?.key === selection.key && (remembered.block.count > 0 || !isLastReading);
      return holds ? remembered.block : undefined;
    });
    const unknown = chain.filter((_, i) => !found[i]);
    let answer = glanced;
    if (!glanced && unknown.length > 1) {
      answer = await this.glance(selection, unknown[0].height, unknown[unknown.length - 1].height, signal);
    }
    const proven = provenBy(answer ?? [], chain);
    const blocks = await Promise.all(
      chain.map(async (header, i) => {
        const block = found[i] ?? proven.get(header.height) ?? (await this.#fetchByHash(selection, header, options));
        this.#evidence.testBloom(block);
        const timed = { ...block, time: header.time };
        this.#byHash.set(header.hash, { key: selection.key, block: timed });
        return timed;
      }),
    );
    return selection.pick(blocks.filter((block) => block.count > 0));
  }

  async #fetchByHash(
    selection: Selection,
    header: Header,
    { signal, isLastReading }: LinkedOptions,
  ): Promise<LogBlock> {
    const logs = await persist(() => this.#fetcher.fetchBlock(selection.query, header, signal), signal, QUICK_RETRIES);
    const [block = emptyBlock(header)] = packLogs(logs ?? []);
    if (!logs || block.hash !== header.hash) throw orphaned(header);
    const isEmpty = block.count === 0;
    return (await this.#auditor.reviewBlock(selection.query, header, { isEmpty, isLastReading, signal })) ?? block;
  }
}

/**
 * A log with a block's hash shows that the node had that block, and so all before it. The answer says nothing about
 * the blocks after its last log.
 */
function provenBy(answer: readonly LogBlock[], chain: readonly Header[]): Map<number, LogBlock> {
  const proven = new Map(chain.map((header) => [header.height, emptyBlock(header)]));
  let through = -1;
  for (const block of answer) {
    if (block.height < chain[0]?.height) continue;
    if (proven.get(block.height)?.hash !== block.hash) break;
    proven.set(block.height, block);
    through = block.height;
  }
  return new Map([...proven].filter(([height]) => height <= through));
}
