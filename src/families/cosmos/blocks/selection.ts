// Which items of a block are fetched. Attributes and values are left to the handlers' thread, so that a template's
// children all need the same items.

import { uniteSelectors } from "../../../sync/plan/selectors.js";
import type { CosmosHandler } from "../manifest/types.js";

/** A key that is absent selects anything. */
export interface Selector {
  kind: CosmosHandler["kind"];
  /** Of a block: heights that this divides. */
  step?: number;
  event?: string;
  message?: string;
  succeeded?: true;
}

export type Filter = Selector[];

export const EVERYTHING: Filter = [{ kind: "block" }, { kind: "transaction" }, { kind: "message" }, { kind: "event" }];

export function selectorOf(handler: CosmosHandler): Selector {
  const { kind } = handler;
  if (kind === "block") return { kind, ...(handler.modulo && { step: handler.modulo }) };
  if (kind === "transaction") return { kind, ...(!handler.includeFailedTx && { succeeded: true }) };
  const { message } = handler;
  return {
    kind,
    ...(kind === "event" && handler.type !== undefined && { event: handler.type }),
    ...(message && { message: message.type, ...(!message.includeFailedTx && { succeeded: true }) }),
  };
}

export function covers(wide: Selector, narrow: Selector): boolean {
  return (
    wide.kind === narrow.kind &&
    (narrow.step ?? 1) % (wide.step ?? 1) === 0 &&
    (wide.event === undefined || wide.event === narrow.event) &&
    (wide.message === undefined || wide.message === narrow.message) &&
    (!wide.succeeded || narrow.succeeded === true)
  );
}

export const unite = (filters: readonly Filter[]): Filter => uniteSelectors(filters, covers);

/** A filter, sorted for its questions. */
export class Selection {
  readonly #steps: number[];
  readonly #selectors: Selector[];
  /** It can select a block's own events, which blocks without transactions have too. */
  readonly takesBlockEvents: boolean;
  /** Set if every item but a block comes from a message of one of these types. */
  readonly messageTypes: ReadonlySet<string> | undefined;
  /** Set if every item but a block is an event of one of these types. */
  readonly eventTypes: ReadonlySet<string> | undefined;

  constructor(filter: Filter) {
    this.#steps = filter.filter(({ kind }) => kind === "block").map(({ step = 1 }) => step);
    const selectors = filter.filter(({ kind }) => kind !== "block");
    this.#selectors = selectors;
    this.takesBlockEvents = selectors.some(({ kind, message }) => kind === "event" && message === undefined);
    this.messageTypes = setOfAll(selectors.map(({ message }) => message));
    this.eventTypes = setOfAll(selectors.map(({ event }) => event));
  }

  get takesOnlyBlocks(): boolean {
    return this.#selectors.length === 0;
  }

  takesBlock(height: number): boolean {
    return this.#steps.some((step) => height % step === 0);
  }

  takes(kind: Selector["kind"], succeeded: boolean, message?: string, event?: string): boolean {
    for (const selector of this.#selectors) {
      if (selector.kind !== kind || (selector.event !== undefined && selector.event !== event)) continue;
      if ((selector.message === undefined || selector.message === message) && (succeeded || !selector.succeeded))
        return true;
    }
    return false;
  }
}

function setOfAll(values: (string | undefined)[]): Set<string> | undefined {
  return values.every((value) => value !== undefined) ? new Set(values) : undefined;
}
