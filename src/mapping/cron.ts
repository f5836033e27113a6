import type { Cron } from "croner";
import type { BlockAccess } from "../chain/blocks.js";
import { lazyRequire } from "../common/lazy-require.js";
import type { BlockHandler, ChainManifest } from "../project/manifest.js";
import { isBlockHandler } from "../project/manifest.js";

/** Where each cursor stands, by its name. */
export type CronState = { cron?: Record<string, CronCursor["position"]> };

type TimedBlock = Pick<BlockAccess, "height" | "timeMs">;

const loadCroner = lazyRequire<typeof import("croner")>("croner");

/**
 * When a block handler with a `timestamp` filter fires. Its cursor starts at the first tick at or after the time of
 * the source's first block. A block later than the cursor fires, and moves it on by one tick.
 */
export class CronCursor {
  /** Unix seconds. Undefined until the source's first block, and null once the schedule has no more ticks. */
  position: number | null | undefined;
  readonly startBlock: number;
  readonly #schedule: Cron;
  readonly #handlerKey: number;

  constructor(pattern: string, startBlock: number, handlerKey: number) {
    this.#schedule = new (loadCroner().Cron)(pattern, { utcOffset: 0 });
    this.startBlock = startBlock;
    this.#handlerKey = handlerKey;
  }

  /** `block` is the first that is handled from the source's start on, which a filter may have put later. */
  async start(block: TimedBlock, timeAt: (height: number) => Promise<number>): Promise<void> {
    const time = block.height === this.startBlock ? this.#secondsOf(block) : await timeAt(this.startBlock);
    this.moveTo(time);
  }

  /** Moves the cursor to the first tick at or after `time`. */
  moveTo(time: number): void {
    this.position = this.#tickAfter(time - 1);
  }

  fires(block: TimedBlock): boolean {
    if (typeof this.position !== "number" || this.#secondsOf(block) <= this.position) return false;
    this.position = this.#tickAfter(this.position);
    return true;
  }

  #secondsOf(block: TimedBlock): number {
    return block.timeMs(this.#handlerKey) / 1000;
  }

  #tickAfter(time: number): number | null {
    const tick = this.#schedule.nextRun(new Date(time * 1000));
    return tick && tick.getTime() / 1000;
  }
}

export function addCursor(cursors: Map<string, CronCursor>, spec: BlockHandler, cursor: CronCursor): void {
  let name = `${spec.name} at ${spec.cron} from ${cursor.startBlock}`;
  while (cursors.has(name)) name += " again";
  cursors.set(name, cursor);
}

export function stateOf(cursors: Map<string, CronCursor>): CronState {
  const started = [...cursors].filter(([, cursor]) => cursor.position !== undefined);
  if (started.length === 0) return {};
  return { cron: Object.fromEntries(started.map(([name, cursor]) => [name, cursor.position])) };
}

/** The state after a block that another indexer has handled, with every tick before `time` (Unix seconds) done. */
export function stateAfterBlock({ dataSources }: ChainManifest, height: number, time: number): CronState {
  const cursors = new Map<string, CronCursor>();
  for (const { startBlock, handlers } of dataSources.filter((source) => source.startBlock <= height)) {
    for (const spec of handlers) {
      if (!isBlockHandler(spec) || !spec.cron) continue;
      const cursor = new CronCursor(spec.cron, startBlock, spec.key);
      cursor.moveTo(time);
      addCursor(cursors, spec, cursor);
    }
  }
  return stateOf(cursors);
}
