// What the handlers' thread is given, and what it can ask of the main thread, which holds every connection.

import type { BlockRef } from "../chain/blocks.js";
import type { BridgeEnd, PlainError, Remote } from "../common/bridge.js";
import type { Batch, RemoteChanges, StoredSource } from "../database/batch.js";
import type { EffectTable } from "../database/effects.js";
import type { RowQuery, WalkPlace, WalkStep } from "../database/read-rows.js";
import type { Layout } from "../database/types.js";
import type { HandlerTiming } from "../mapping/types.js";
import type { ChainManifest } from "../project/manifest.js";
import type { Resume, StreamEvent } from "../sync/types.js";
import type { TimeUse } from "./time-use.js";
import type { IndexerSettings } from "./types.js";

/** A block that a handler has failed in. The blocks before it are committed, and then the error is reported. */
export interface Halt {
  chainId: string;
  height: number;
  error: PlainError;
}

export interface WorkerSetup {
  manifests: ChainManifest[];
  layout: Layout;
  env: Record<string, string>;
  settings: IndexerSettings;
  /** The loop goes on without a chain that is at its head or stalled. */
  isLenient: boolean;
  logLevel: string;
  bridge: BridgeEnd;
  callWatch: SharedArrayBuffer;
  halt?: Halt;
}

/** Every source has ended, or the loop is to go on in a new thread. */
export type LoopEnd = "ended" | "new thread";

/** Counts since the thread began. */
export interface Work {
  chains: Record<string, { events: number; handlers: Record<string, HandlerTiming>; hasBlockReady: boolean }>;
  storeHits: number;
  storeMisses: number;
  /** Only since the last report. */
  time: TimeUse;
}

export interface Host {
  /** Everything since `after`, with ids for the `cached` entities. */
  remoteChanges(after: number | undefined, cached: string[]): Promise<RemoteChanges>;
  readChain(chainId: string): Promise<{ ordinal: number; sources: StoredSource[] }>;
  /** Returns the other chains' changes, or undefined on a conflict. */
  commit(batch: Batch, cached: string[], unlocksTables: boolean): Promise<RemoteChanges | undefined>;
  /** Waits until no other chain can write these entities. The lock runs out after `milliseconds`. */
  lockTables(entities: string[], milliseconds: number): Promise<void>;
  unlockTables(): Promise<void>;
  markFinal(chainId: string, block: BlockRef): Promise<void>;
  undoReorg(chainId: string, ancestor: BlockRef | undefined): Promise<void>;
  /** Marks the chains as ended, unless they are no longer at these heights or a reorg could still undo their commits. */
  finish(heights: Record<string, number>): Promise<boolean>;

  /** No row was written after this time. */
  lastWriteTime(): Promise<number>;
  /** Throws if the mapping files have changed since the project was read. */
  requireSameHandlers(): void;
  /** Records that the chain's blocks from this height on run with the present handlers. */
  noteDeployment(chainId: string, height: number): Promise<void>;

  findRows(query: RowQuery): Promise<string>;
  walkRows(entity: string, from?: WalkPlace): Promise<WalkStep>;
  tableBytes(entity: string): Promise<number>;
  readEffects: EffectTable["read"];
  writeEffects: EffectTable["write"];

  /** Replaces the chain's stream with one that goes on after this height, and returns its number. */
  openStream(chainId: string, after: Resume["after"]): Promise<number>;
  /** The stream's next event, or undefined once that stream has been replaced. */
  nextEvent(chainId: string, stream: number): Promise<StreamEvent | undefined>;
  /** The newest height that may be indexed so far, once that is known. */
  targetHeight(chainId: string): number | undefined;
  askSync(chainId: string, request: unknown): Promise<unknown>;

  report(work: Work): void;
  waitingFor(reason: string | undefined): void;
  log(line: string): void;
  /** The thread's last call. */
  end(outcome: LoopEnd | PlainError): void;
}

export type RemoteHost = Remote<Host>;
