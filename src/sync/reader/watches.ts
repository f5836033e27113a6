import type { Sources } from "../plan/sources.js";
import type { Watch } from "../protocol.js";
import type { Channel } from "./channel.js";

export interface ReaderWatch extends Watch {
  /** No child of its template begins earlier, so it may add blocks as well as logs. */
  earliest: boolean;
}

/** The dynamic sources that this reader has been told of, in order, and which of them a segment is sure to cover. */
export class Watches {
  readonly list: ReaderWatch[] = [];
  readonly #sources: Sources;
  readonly #channel: Channel;
  /** Segments from `version` on cover the first `count`. Ascending. */
  #acknowledged: { count: number; version: number }[] = [];
  #sent = 0;
  #reached = -1;
  #timer: NodeJS.Immediate | undefined;

  constructor(sources: Sources, channel: Channel) {
    this.#sources = sources;
    this.#channel = channel;
  }

  add(watch: Watch): void {
    const earliest = watch.from < this.#sources.childrenOf(watch.template).earliest;
    if (!this.#sources.watch(watch)) return;
    this.list.push({ ...watch, earliest });
    this.#timer ??= setImmediate(() => this.send());
  }

  /** The handlers have run up to this height. */
  reach(height: number): void {
    this.#reached = height;
    if (this.list.length > 0) this.send();
  }

  /** Requests are served in order, so one made after this takes every watch into account. */
  send(): void {
    clearImmediate(this.#timer);
    this.#timer = undefined;
    const count = this.list.length;
    const watches = this.list.slice(this.#sent);
    this.#sent = count;
    const acknowledge = (version: number): void => {
      if (watches.length > 0) this.#acknowledged.push({ count, version });
    };
    // A failure is reported by `takeFailure`.
    this.#channel.ask({ kind: "watch", watches, reached: this.#reached }, acknowledge).catch(() => {});
  }

  coveredBy(version: number): number {
    return this.#acknowledged.findLast((batch) => batch.version <= version)?.count ?? 0;
  }
}
