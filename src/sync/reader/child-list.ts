import type { SourceIndex } from "../plan/sources.js";
import type { Child } from "../protocol.js";
import type { SyncChannel } from "./channel.js";

export interface ListedChild extends Child {
  /** No child of its template begins earlier, so it may add blocks as well as items. */
  earliest: boolean;
}

/** The dynamic sources that this reader has been told of, in order, and which of them a segment is sure to cover. */
export class ChildList {
  readonly list: ListedChild[] = [];
  readonly #sources: SourceIndex;
  readonly #channel: SyncChannel;
  /** Segments from `version` on cover the first `count`. Ascending. */
  #acknowledged: { count: number; version: number }[] = [];
  #sent = 0;
  #reached = -1;
  #timer: NodeJS.Immediate | undefined;

  constructor(sources: SourceIndex, channel: SyncChannel) {
    this.#sources = sources;
    this.#channel = channel;
  }

  add(child: Child): void {
    const earliest = child.from < this.#sources.childrenOf(child.template).earliest;
    if (!this.#sources.add(child)) return;
    this.list.push({ ...child, earliest });
    this.#timer ??= setImmediate(() => this.send());
  }

  /** The handlers have run up to this height. */
  reach(height: number): void {
    this.#reached = height;
    if (this.list.length > 0) this.send();
  }

  /** Requests are served in order, so one made after this takes every child into account. */
  send(): void {
    clearImmediate(this.#timer);
    this.#timer = undefined;
    const count = this.list.length;
    const children = this.list.slice(this.#sent);
    this.#sent = count;
    const acknowledge = (version: number): void => {
      if (children.length > 0) this.#acknowledged.push({ count, version });
    };
    // A failure is reported by `takeFailure`.
    this.#channel.ask({ kind: "watch", children, reached: this.#reached }, acknowledge).catch(() => {});
  }

  coveredBy(version: number): number {
    return this.#acknowledged.findLast((batch) => batch.version <= version)?.count ?? 0;
  }
}
