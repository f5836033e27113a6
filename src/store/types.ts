import type { Comparison } from "../database/read-rows.js";

export type EntityData = Record<string, unknown>;
export type Id = string | number | bigint;
export type Condition = [field: string, operator: "=" | "!=" | "in" | "!in" | Comparison, value: unknown];

export interface PageOptions {
  limit?: number;
  offset?: number;
  orderBy?: string;
  orderDirection?: "ASC" | "DESC";
}

/**
 * The global `store`. A write takes effect at the call, and a bad value throws there. Values are copied in and out,
 * and results are new objects that inherit a `save()` method.
 */
export interface HandlerStore {
  get(entity: string, id: Id): Promise<EntityData | undefined>;
  getByField(entity: string, field: string, value: unknown, options?: PageOptions): Promise<EntityData[]>;
  getByFields(entity: string, conditions: Condition[], options?: PageOptions): Promise<EntityData[]>;
  getOneByField(entity: string, field: string, value: unknown): Promise<EntityData | undefined>;
  set(entity: string, id: Id, data: object): Promise<void>;
  bulkCreate(entity: string, rows: object[]): Promise<void>;
  bulkUpdate(entity: string, rows: object[], fields?: string[]): Promise<void>;
  remove(entity: string, id: Id): Promise<void>;
  bulkRemove(entity: string, ids: Id[]): Promise<void>;
}

/** An event's values as they may appear in an id, in a fixed order. */
export interface EventKeys {
  readonly length: number;
  at(position: number): string | undefined;
}

/** A guess at the ids that handlers are about to ask for, from the keys of the events that lead to them. */
export interface Lookahead {
  /** The event being handled. */
  current(): { kind: string; height: number; keys: EventKeys } | undefined;
  /** Some of the events of its kind, from the current one on, in the blocks above `after` and up to `through`. */
  upcoming(after: number): { events: EventKeys[]; through: number };
}
