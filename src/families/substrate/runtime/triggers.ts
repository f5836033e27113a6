import type { BlockAccess } from "../../../chain/blocks.js";
import type { Trigger, Triggers } from "../../../chain/runtime.js";
import type { BoundHandler } from "../../../mapping/handlers.js";
import type { EventKeys, Lookahead } from "../../../store/types.js";
import type { SegmentAhead } from "../../../sync/types.js";
import { type Item, selects } from "../items.js";
import type { SubstrateHandler } from "../manifest/types.js";
import { BlockView, type ViewContext } from "./block-view.js";
import type { Decoder } from "./decoder.js";
import { once } from "./lazy.js";

/** A handler in a data source, or in an instance of a template. */
export interface Target {
  handler: BoundHandler<SubstrateHandler>;
  startBlock: number;
  endBlock: number;
}

export interface TriggerContext extends ViewContext {
  chainId: string;
  /** What `fail` was given in this block. */
  failure?: Error;
}

/** How many events the store may look ahead. */
const LOOKAHEAD_EVENTS = 500;
const THE_BLOCK = -1;

/** The block's own handlers come first. Its items are in order already. */
export class BlockTriggers implements Triggers {
  readonly #block: BlockAccess<Item>;
  readonly #segment: SegmentAhead<Item>;
  readonly #decoder: Decoder;
  /** It grows when a handler creates a source. */
  readonly #targets: Target[];
  readonly #context: TriggerContext;
  readonly #view: BlockView;
  #itemAt = THE_BLOCK;
  #targetAt = 0;
  #last: { handler: Target["handler"]; item: Item | undefined } | undefined;

  constructor(
    block: BlockAccess<Item>,
    segment: SegmentAhead<Item>,
    decoder: Decoder,
    targets: Target[],
    context: TriggerContext,
  ) {
    this.#block = block;
    this.#segment = segment;
    this.#decoder = decoder;
    this.#targets = targets;
    this.#context = context;
    this.#view = new BlockView(block, decoder, context);
    context.failure = undefined;
  }

  next(): Trigger | undefined {
    if (this.#context.failure) throw this.#context.failure;
    const { items } = this.#block;
    for (; this.#itemAt < items.length; this.#itemAt++, this.#targetAt = 0) {
      const item = this.#itemAt === THE_BLOCK ? undefined : items[this.#itemAt];
      while (this.#targetAt < this.#targets.length) {
        const target = this.#targets[this.#targetAt++];
        if (!this.#takes(target, item)) continue;
        const { handler } = target;
        this.#last = { handler, item };
        this.#context.handlerKey = handler.spec.key;
        return { handler, argument: item ? this.#view.argumentFor(item) : this.#view.value };
      }
    }
    return undefined;
  }

  place(): string {
    const { item } = this.#last ?? {};
    const within =
      item && `, ${item.kind === "call" ? "extrinsic" : "event"} ${item.index} (${item.module}.${item.method})`;
    return `block ${this.#block.height}${within ?? ""}`;
  }

  current(): ReturnType<Lookahead["current"]> {
    const { handler, item } = this.#last ?? {};
    if (!handler || item?.kind !== "event") return undefined;
    const { height } = this.#block;
    return { kind: `${handler.spec.name} ${this.#context.chainId}`, height, keys: this.#keysOf(item, height) };
  }

  upcoming(after: number): ReturnType<Lookahead["upcoming"]> {
    const upcoming = { events: [] as EventKeys[], through: after };
    const spec = this.#last?.handler.spec;
    if (spec?.kind !== "event") return upcoming;
    const add = (height: number, items: readonly Item[]): void => {
      const wanted = items.filter((item) => item.runtime === this.#decoder.id && selects(spec, item));
      upcoming.events.push(...wanted.map((item) => this.#keysOf(item, height)));
      upcoming.through = height;
    };
    if (this.#block.height > after) add(this.#block.height, this.#block.items.slice(this.#itemAt));
    for (const { height, items } of this.#segment.comingAbove(after)) {
      if (upcoming.events.length >= LOOKAHEAD_EVENTS) break;
      add(height, items);
    }
    return upcoming;
  }

  #takes({ handler, startBlock, endBlock }: Target, item: Item | undefined): boolean {
    const { spec, cron } = handler;
    const { height } = this.#block;
    const { specVersion } = this.#decoder.description.version;
    if (height < startBlock || height > endBlock) return false;
    if (specVersion < (spec.specVersion?.[0] ?? 0) || specVersion > (spec.specVersion?.[1] ?? specVersion))
      return false;
    if (spec.kind !== "block") return item !== undefined && selects(spec, item);
    return !item && height % (spec.modulo ?? 1) === 0 && (!cron || cron.fires(this.#block));
  }

  /** The block's height, the event's index, and then its fields as text. */
  #keysOf({ index, bytes, bounds }: Item, height: number): EventKeys {
    const data = once(() => this.#decoder.record(bytes).event.data);
    return { length: bounds.length + 1, at: (at) => (at < 2 ? [height, index][at] : data()[at - 2])?.toString() };
  }
}
