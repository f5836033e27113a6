import type { BlockAccess } from "../../../chain/blocks.js";
import type { Trigger, Triggers } from "../../../chain/runtime.js";
import type { Item } from "../blocks/items.js";
import { type Decode, type Listener, type Listeners, takes } from "./listeners.js";
import { BlockView, type ViewContext } from "./views.js";

export interface TriggerContext extends ViewContext {
  /** A filter had to read a message that does not decode, and does not take it. */
  onUndecoded(item: Item, error: unknown): void;
}

/** Takes each of a block's items through every source before the next. */
export class BlockTriggers implements Triggers {
  readonly #block: BlockAccess<Item>;
  readonly #listeners: Listeners;
  readonly #context: TriggerContext;
  #view: BlockView | undefined;
  #at = -1;
  #item: Item | undefined;
  #candidates: readonly Listener[] = [];
  #tried = 0;
  /** That of the last listener that was tried on the item. */
  #rank = -1;
  /** The item of the last trigger. A source that its handler adds, even unawaited, begins there. */
  #handled: { item: Item; rank: number } | undefined;

  constructor(block: BlockAccess<Item>, listeners: Listeners, context: TriggerContext) {
    this.#block = block;
    this.#listeners = listeners;
    this.#context = context;
  }

  next(): Trigger | undefined {
    const { items } = this.#block;
    for (;;) {
      const item = this.#item;
      while (item && this.#tried < this.#candidates.length) {
        const listener = this.#candidates[this.#tried++];
        if (listener.rank <= this.#rank) continue;
        this.#rank = listener.rank;
        this.#context.handlerKey = listener.handler.spec.key;
        if (!takes(listener, item, this.#block, this.#decode)) continue;
        this.#handled = { item, rank: listener.rank };
        return { handler: listener.handler, argument: this.#viewOf(item).argument(item) };
      }
      if (this.#at + 1 >= items.length) return undefined;
      this.#moveTo(this.#at + 1, -1);
    }
  }

  refresh(): void {
    if (!this.#handled) return;
    const { item, rank } = this.#handled;
    const at = this.#block.items.findIndex(({ position }) => position === item.position);
    this.#moveTo(at, rank);
  }

  place(): string {
    const { tx, message = -1, event } = this.#handled?.item ?? {};
    const steps = [tx && `transaction ${tx.idx}`, message >= 0 && `message ${message}`, event && `event ${event.idx}`];
    return [`block ${this.#block.height}`, ...steps].filter(Boolean).join(", ");
  }

  #moveTo(at: number, rank: number): void {
    this.#at = at;
    this.#item = this.#block.items[at];
    this.#candidates = this.#listeners.candidates(this.#item, this.#decode);
    this.#tried = 0;
    this.#rank = rank;
  }

  #viewOf({ head }: Item): BlockView {
    this.#view ??= new BlockView(this.#block, head, this.#context);
    return this.#view;
  }

  readonly #decode: Decode = (item) => {
    try {
      return this.#viewOf(item).message(item).msg.decodedMsg;
    } catch (error) {
      return void this.#context.onUndecoded(item, error);
    }
  };
}
