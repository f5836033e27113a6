import type { Sql } from "./types.js";

/** PostgreSQL's code for a statement that ran too long or was cancelled. */
export const STATEMENT_CANCELLED = "57014";

/** A statement that holds this comment is planned for its values at every run. */
export const ALWAYS_TAILORED = "/* tailored */";

export type TextRow = (string | null)[];

/** Whoever waits for an answer, such as a socket. Once it is destroyed, its statements are cancelled. */
export interface Caller {
  readonly destroyed: boolean;
}

/** Runs one prepared statement, read-only and within the time limit. */
export type RunStatement = (text: string, values: unknown[]) => Promise<TextRow[]>;

/** One connection, used for one thing at a time. */
export interface ReadSession extends Pick<Sql, "query"> {
  /** False once the connection is lost or closed. */
  readonly usable: boolean;
  run: RunStatement;
  /** All of `work`'s statements see the same rows. `exec` takes one that is not worth preparing. */
  transaction<Result>(
    work: (run: RunStatement, exec: (text: string) => Promise<unknown>) => Promise<Result>,
  ): Promise<Result>;
  /** Absent where a statement cannot be interrupted. */
  cancel?(): void;
  close(): Promise<void>;
}

export interface ReaderSettings {
  maxConnections: number;
  /** The longest that a statement may run, and that it may wait for a connection. */
  timeoutMs: number;
  /** The most statements that may wait for a connection. */
  maxQueue: number;
}

export interface ReaderLoad {
  running: number;
  waiting: number;
}

/** Besides PostgreSQL's errors, it fails with the codes `overloaded`, `caller-left` and `database-unreachable`. */
export interface Reader extends Pick<Sql, "query"> {
  /**
   * Where the database cannot end a statement, the name of a function that does so once it is past the time limit, and
   * is otherwise true. It is stable and ignores its one argument, which only decides how often it is called.
   */
  readonly timeCheck?: string;
  run(text: string, values: unknown[], caller?: Caller): Promise<TextRow[]>;
  /** All of `work`'s statements see the same rows, and share one time limit. */
  snapshot<Result>(work: (run: RunStatement) => Promise<Result>, caller?: Caller): Promise<Result>;
  /** After a change of the schema, prepared statements may name types that are gone. */
  forgetStatements(): void;
  load(): ReaderLoad;
  close(): Promise<void>;
}
