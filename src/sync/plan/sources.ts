// The manifest's sources and the dynamic ones. Both threads keep one, to tell which blocks a handler will be given.

import type { BlockContents, PartName } from "../../chain/blocks.js";
import type { DataModel, SourceHandler } from "../../chain/model.js";
import { ChainloomError } from "../../common/errors.js";
import type { ChainManifest, DataSource, Template } from "../../project/manifest.js";
import type { Child } from "../protocol.js";

interface Entry extends SourceHandler {
  source: DataSource | Template;
  /** Set for a handler that is given every so many heights. */
  step: number | undefined;
}

export class Children {
  /** The first height of each key. */
  readonly starts = new Map<string, number>();
  /** The first height of a child without a key. */
  anyKey = Number.POSITIVE_INFINITY;
  earliest = Number.POSITIVE_INFINITY;

  startOf(key: string | undefined): number {
    return Math.min(this.anyKey, this.starts.get(key ?? "") ?? Number.POSITIVE_INFINITY);
  }

  has(key: string | undefined): boolean {
    return this.startOf(key) < Number.POSITIVE_INFINITY;
  }
}

export class SourceIndex {
  readonly model: DataModel;
  readonly #entries = new Map<number, Entry>();
  readonly #children = new Map<string, Children>();

  constructor(model: DataModel, { dataSources, templates }: ChainManifest) {
    this.model = model;
    for (const source of dataSources) {
      const own = new Set<string | undefined>(model.keys?.ofSource(source));
      this.#addHandlers(source, (key) => own.size === 0 || own.has(key));
    }
    for (const template of templates) {
      const children = new Children();
      this.#children.set(template.name, children);
      this.#addHandlers(template, (key) => children.has(key));
    }
  }

  childrenOf(template: string): Children {
    const children = this.#children.get(template);
    if (!children) throw new ChainloomError("template-missing", `The manifest has no template named "${template}".`);
    return children;
  }

  /** False if the child adds nothing. */
  add({ template, key, from }: Child): boolean {
    const children = this.childrenOf(template);
    if (children.startOf(key) <= from) return false;
    if (key) children.starts.set(key, from);
    else children.anyKey = from;
    children.earliest = Math.min(children.earliest, from);
    return true;
  }

  /** Whether a handler is given heights, and not items. */
  takesHeights(handlerKey: number): boolean {
    return this.#entries.get(handlerKey)?.step !== undefined;
  }

  /** With `anyKey`, only by a handler that takes such items whatever their key. */
  isHandled(item: unknown, anyKey = false): boolean {
    for (const entry of this.#entries.values()) {
      if (this.#takes(entry, item, anyKey)) return true;
    }
    return false;
  }

  /** How many of a block's items some handler is given, by the sources that there are at its height. */
  countHandled(items: readonly unknown[], height: number): number {
    const active = [...this.#entries.values()].filter((entry) => !entry.step && this.#isActive(entry, height));
    const hasBegun = ({ source }: Entry, item: unknown): boolean =>
      "startBlock" in source || this.childrenOf(source.name).startOf(this.model.keys?.ofItem(item)) <= height;
    return items.filter((item) => active.some((entry) => this.#takes(entry, item, false) && hasBegun(entry, item)))
      .length;
  }

  /** Whether some handler is given the block at a height whether or not it has items, as a block handler is. */
  wantsBlock(height: number): boolean {
    for (const entry of this.#entries.values()) {
      if (entry.step !== undefined && this.#isActive(entry, height)) return true;
    }
    return false;
  }

  /** The parts of `block` that a handler would read if it read `kind` on every call. It only guides fetching ahead. */
  partsRead(handlerKey: number, kind: string, block: BlockContents): PartName[] {
    const entry = this.#entries.get(handlerKey);
    if (!entry || !this.#isActive(entry, block.height)) return [];
    return this.model.partsRead?.(entry, kind, block) ?? (this.#isGiven(entry, block) ? [{ kind, id: "" }] : []);
  }

  #addHandlers(source: DataSource | Template, takesKey: Entry["takesKey"]): void {
    for (const handler of source.handlers) {
      this.#entries.set(handler.key, { handler, source, takesKey, step: this.model.heightsOf(handler)?.step });
    }
  }

  #isActive({ source, step = 1 }: Entry, height: number): boolean {
    const start = "startBlock" in source ? source.startBlock : this.childrenOf(source.name).earliest;
    return height >= start && height <= (source.endBlock ?? height) && height % step === 0;
  }

  #isGiven(entry: Entry, block: BlockContents): boolean {
    const takes = (item: unknown): boolean => item !== undefined && this.#takes(entry, item, false);
    return entry.step !== undefined || takes(block.firstItem?.()) || block.items.some(takes);
  }

  #takes({ handler, takesKey }: Entry, item: unknown, anyKey: boolean): boolean {
    return this.model.matches(handler, item) && takesKey(anyKey ? undefined : this.model.keys?.ofItem(item));
  }
}
