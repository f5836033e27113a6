// Picks what a filter selects out of a block's events and extrinsics.

import { type Item, isExtrinsicPhase, positionOf, selects, selectsName } from "../items.js";
import type { Selector } from "../manifest/types.js";
import type { Filter } from "../model.js";
import type { LoadedRegistry } from "../scale/registry.js";
import { CallScanner, codeAt, EventScanner, eventStart, phaseAt } from "../scale/scanners.js";
import { advance } from "../scale/skip.js";
import type { ItemLayout } from "../scale/skippers.js";

export interface FoundEvents {
  items: Item[];
  /** The indexes of the extrinsics that have succeeded. */
  succeeded: Set<number>;
  /** The block has at least so many extrinsics. */
  extrinsicCount: number;
}

export function selected(filter: Filter, { items: events, succeeded }: FoundEvents, calls: Item[]): Item[] {
  const items = [...calls, ...events];
  for (const item of items) item.success = succeeded.has(item.phase);
  return items
    .filter((item) => filter.some((each) => selects(each, item)))
    .sort((a, b) => positionOf(a) - positionOf(b));
}

/** For one runtime. */
export class ItemScanner {
  readonly runtime: string;
  readonly #events: EventScanner;
  readonly #calls: CallScanner | undefined;
  readonly #wanted = new WeakMap<Filter, Map<number, ItemLayout>>();

  constructor(runtime: string, registry: LoadedRegistry, readsCalls: boolean) {
    this.runtime = runtime;
    this.#events = new EventScanner(registry);
    this.#calls = readsCalls ? new CallScanner(registry) : undefined;
  }

  /** The events whose names the filter selects. Like `calls`, it throws if the bytes are not this runtime's. */
  events(filter: Filter, events: Buffer): FoundEvents {
    const wanted = this.#wantedEvents(filter);
    const starts = this.#events.bounds(events);
    const found: FoundEvents = { items: [], succeeded: new Set(), extrinsicCount: 0 };
    for (let index = 0; index < starts.length - 1; index++) {
      const code = codeAt(events, eventStart(events, starts[index]));
      const phase = phaseAt(events, starts[index]);
      if (code === this.#events.successCode) found.succeeded.add(phase);
      if (isExtrinsicPhase(phase)) found.extrinsicCount = phase + 1;
      const layout = wanted.get(code);
      if (!layout) continue;
      // A copy, so that the rest need not be kept.
      const bytes = Buffer.from(events.subarray(starts[index], starts[index + 1]));
      found.items.push(this.#item("event", layout, bytes, eventStart(bytes, 0), index, phase));
    }
    return found;
  }

  /** The calls that the filter selects if they have succeeded, or if they have failed. */
  calls(filter: Filter, extrinsics: Buffer[]): Item[] {
    const scanner = this.#calls;
    if (!scanner) return [];
    return extrinsics.flatMap((bytes, index) => {
      const { layout, isSigned, callStart } = scanner.head(bytes);
      const takes = (selector: Selector): boolean =>
        selector.kind === "call" && selectsName(selector, layout) && (selector.isSigned ?? isSigned) === isSigned;
      if (!filter.some(takes)) return [];
      scanner.check(bytes);
      return { ...this.#item("call", layout, bytes, callStart, index, index), isSigned };
    });
  }

  #item(kind: Item["kind"], layout: ItemLayout, bytes: Buffer, codeStart: number, index: number, phase: number): Item {
    const { module, method, fields } = layout;
    const bounds = [codeStart + 2];
    for (const field of fields) bounds.push(advance(field, bytes, bounds[bounds.length - 1]));
    return {
      kind,
      module,
      method,
      runtime: this.runtime,
      index,
      phase,
      success: false,
      isSigned: false,
      bytes,
      bounds,
    };
  }

  #wantedEvents(filter: Filter): Map<number, ItemLayout> {
    const known = this.#wanted.get(filter);
    if (known) return known;
    const selectors = filter.filter(({ kind }) => kind === "event");
    const wanted = new Map(
      [...this.#events.layouts].filter(([, name]) => selectors.some((each) => selectsName(each, name))),
    );
    this.#wanted.set(filter, wanted);
    return wanted;
  }
}
