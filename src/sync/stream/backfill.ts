import type { SyncContext } from "../context.js";
import { refOf } from "../head/headers.js";
import { packPayload } from "../payload/payload.js";
import type { Coverage } from "../protocol.js";
import type { BlockRef, PackedSegment } from "../types.js";
import { childController, mayBeDropped } from "./abort.js";
import type { Draft, Stretch } from "./assembler.js";
import { RangeQueue } from "./range-queue.js";

const SEGMENTS_AHEAD = 2;

/** A segment whose parts are on their way. */
interface Started {
  segment: Promise<PackedSegment>;
  fetchesParts: boolean;
}

/** The newest height that may be indexed so far. */
export function targetOf({ plan, head, unfinalizedBlocks }: SyncContext): number | undefined {
  const newest = unfinalizedBlocks ? head.tip : head.final;
  return newest && Math.min(newest.height, plan.end);
}

/**
 * Segments of final heights. Logs are fetched far ahead, since they are small. Segments are cut from them as late as
 * can be, so that they carry what the handlers have been seen to read by then.
 */
export class Backfill {
  readonly #context: SyncContext;
  readonly #controller: AbortController;
  readonly #ranges: RangeQueue;
  readonly #ahead: Promise<Started | undefined>[] = [];
  readonly #caughtBefore: number;
  #uncut: Stretch | undefined;

  constructor(context: SyncContext, after: number, signal: AbortSignal) {
    this.#context = context;
    this.#caughtBefore = context.trust.caught.size;
    this.#controller = childController(signal);
    this.#ranges = new RangeQueue(context, after, this.#controller.signal);
  }

  /** An endpoint has been caught lying since it began, so what it has fetched ahead was not checked enough. */
  get predatesCatch(): boolean {
    return this.#context.trust.caught.size > this.#caughtBefore;
  }

  /** Undefined when every height up to `limit` has been handed out. */
  async next(limit: number): Promise<PackedSegment | undefined> {
    this.#ranges.extendTo(limit);
    let started: Started | undefined;
    while (!started && this.#ahead.length > 0) started = await this.#ahead.shift();
    started ??= await this.#start();
    while (started?.fetchesParts && this.#ahead.length < SEGMENTS_AHEAD) {
      const before = this.#ahead.at(-1) ?? Promise.resolve();
      this.#ahead.push(mayBeDropped(before.then(() => this.#start())));
    }
    return started?.segment;
  }

  close(): void {
    this.#controller.abort();
  }

  async #start(): Promise<Started | undefined> {
    const stretch = this.#uncut ?? (await this.#ranges.take());
    if (!stretch) return undefined;
    const draft = this.#context.assembler.draft(stretch);
    const rest = { ...stretch, from: draft.to + 1, blocks: stretch.blocks.slice(draft.blocks.length) };
    this.#uncut = rest.from <= rest.to ? rest : undefined;
    const coverage = { version: stretch.needs.version, wide: stretch.wide, guessed: stretch.guessed };
    return { segment: mayBeDropped(this.#pack(draft, coverage)), fetchesParts: draft.wanted.length > 0 };
  }

  async #pack(draft: Draft, meta: Coverage): Promise<PackedSegment> {
    const { from, to } = draft;
    const contents = await this.#context.assembler.fill(draft, { final: true, signal: this.#controller.signal });
    const atHead = to === targetOf(this.#context);
    let last: BlockRef | undefined = contents.blocks.at(-1);
    if (atHead && (last?.height !== to || last.time === undefined)) last = await this.#blockAt(to);
    return { from, to, final: true, atHead, last: last && refOf(last), payload: packPayload({ meta, ...contents }) };
  }

  async #blockAt(height: number): Promise<BlockRef> {
    const { head, headers, parts } = this.#context;
    const options = { final: true, signal: this.#controller.signal };
    if (head.final?.height === height) return head.final;
    const [fetched] = await parts.fetch([{ height, wants: [] }], options);
    return (await fetched)?.block ?? headers.atOrBelow(height, options);
  }
}
