// What every family's handlers are given, under SubQuery's names. Types only.

export interface Entity {
  id: string;
  _name?: string;
  save?: () => Promise<void>;
}

/** An entity whose id is of another type, as `@dbType` makes it. */
export type CompatEntity<Id> = Omit<Entity, "id"> & { id: Id };

export type FunctionPropertyNames<T> = {
  [Key in keyof T]: T[Key] extends (...parameters: never[]) => unknown ? Key : never;
}[keyof T];

export type FieldOperators = "=" | "!=" | "in" | "!in" | "<" | "<=" | ">" | ">=";

export type FieldsExpression<T> =
  | [field: keyof T, operator: "=" | "!=" | "<" | "<=" | ">" | ">=", value: T[keyof T]]
  | [field: keyof T, operator: "in" | "!in", value: T[keyof T][]];

export interface GetOptions<T> {
  /** 100 unless given. */
  limit?: number;
  offset?: number;
  orderBy?: keyof T;
  orderDirection?: "ASC" | "DESC";
}

export interface Store {
  get(entity: string, id: string): Promise<Entity | undefined>;
  getByField<T extends Entity>(entity: string, field: keyof T, value: unknown, options?: GetOptions<T>): Promise<T[]>;
  getByFields<T extends Entity>(entity: string, filter: FieldsExpression<T>[], options?: GetOptions<T>): Promise<T[]>;
  getOneByField(entity: string, field: string, value: unknown): Promise<Entity | undefined>;
  set(entity: string, id: string, data: Entity): Promise<void>;
  bulkCreate(entity: string, data: Entity[]): Promise<void>;
  bulkUpdate(entity: string, data: Entity[], fields?: string[]): Promise<void>;
  remove(entity: string, id: string): Promise<void>;
  bulkRemove(entity: string, ids: string[]): Promise<void>;
}

/** Values are untyped by default, like those of parsed JSON. */
export interface Cache<T extends object = Record<string, ReturnType<JSON["parse"]>>> {
  get(key: keyof T): Promise<T[keyof T] | undefined>;
  set(key: keyof T, value: T[keyof T]): Promise<void>;
}

/** As in pino: a message with `%s` values, or an object of fields and then a message. */
export type LogMethod = (first: unknown, ...rest: unknown[]) => void;

export type HandlerLogger = Record<"trace" | "debug" | "info" | "warn" | "error" | "fatal", LogMethod>;

export type DynamicDatasourceCreator = (name: string, args?: Record<string, unknown>) => Promise<void>;

export interface EffectOptions {
  /** Fetches under way at once. 32 unless given. */
  concurrency?: number;
  /** Fetches started in a second. 1,000 unless given. */
  rateLimit?: number;
  /** Further tries after a failure. 10 unless given, with about two minutes of pauses. */
  retries?: number;
  /** The time allowed for one try. 30 seconds unless given. */
  timeoutMs?: number;
}

/** `signal` aborts when the try has run out of time. */
export type EffectFetcher<Input, Answer> = (input: Input, context: { signal: AbortSignal }) => Answer | Promise<Answer>;

/** Fetches data from outside the chain, once for each name and input. The answer may depend on nothing else. */
export type Effect = <Input, Answer>(
  name: string,
  input: Input,
  fetcher: EffectFetcher<Input, Answer>,
  options?: EffectOptions,
) => Promise<Answer>;

/** The globals of mapping code, besides those of its chain family. */
export interface CommonGlobals {
  store: Store;
  logger: HandlerLogger;
  chainId: string;
  /** In memory, and emptied whenever the handlers are loaded afresh. */
  cache: Cache;
  createDynamicDatasource: DynamicDatasourceCreator;
  effect: Effect;
}
