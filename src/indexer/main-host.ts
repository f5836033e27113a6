// Answers the handlers' thread from the database and the chains, and notes its progress on the way.

import { log, writeLogLine } from "../common/log.js";
import type { Batch, RemoteChanges } from "../database/batch.js";
import { readChains, readSources } from "../database/commit-log.js";
import { deploymentName } from "../database/deployments.js";
import { createEffectTable } from "../database/effects.js";
import { readKnownBlocks } from "../database/finality.js";
import { createRowSource } from "../database/read-rows.js";
import type { Connection } from "../database/types.js";
import { clashingBlock } from "../database/unique.js";
import { firstHeight } from "../project/manifest.js";
import type { BlockStream } from "../sync/types.js";
import { blame } from "./chain-errors.js";
import type { CommitWriter } from "./commit-writer.js";
import { requireSameHandlers } from "./handlers-hash.js";
import type { Host } from "./host.js";
import type { IndexBuilder } from "./index-builder.js";
import type { Progress } from "./progress.js";
import type { IndexedChain, IndexerOptions } from "./types.js";

export interface HostParts {
  /** A second connection, so that reads do not wait for a commit. */
  reader: Connection;
  writer: CommitWriter;
  indexes: IndexBuilder;
  progress: Map<string, Progress>;
  /** Ends the session. */
  abort(reason: unknown): void;
}

export class MainHost {
  readonly methods: Omit<Host, "end">;
  heldUpBy: string | undefined;
  committingSince: number | undefined;
  lastCommit: Promise<unknown> = Promise.resolve();
  readonly #options: IndexerOptions;
  readonly #parts: HostParts;
  readonly #streams = new Map<string, { number: number; stream: BlockStream; isReplay?: boolean }>();
  #opened = 0;
  #closed = false;

  constructor(options: IndexerOptions, parts: HostParts) {
    this.#options = options;
    this.#parts = parts;
    const { layout } = options;
    const { reader, writer, indexes, progress, abort } = parts;
    const rows = createRowSource(reader, layout);
    const effects = createEffectTable(reader, layout);
    // Finality is recorded after the commits that were sent before it, and before those sent after it.
    const inOrder = <Result>(work: () => Promise<Result>): Promise<Result> => {
      const result = this.lastCommit.then(work);
      this.lastCommit = result.catch((error: unknown) => clashingBlock(error) ?? abort(error));
      return result;
    };
    this.methods = {
      remoteChanges: (after, cached) => this.#remoteChanges(after, cached),
      readChain: async (chainId) => ({
        ordinal: (await readChains(reader, layout)).get(chainId)?.ordinal ?? 0,
        sources: await readSources(reader, layout, chainId),
      }),
      commit: (...args) => inOrder(() => this.#commit(...args)),
      lockTables: (entities, milliseconds) => writer.lockTables(entities, milliseconds),
      unlockTables: () => writer.unlockTables(),
      markFinal: (chainId, block) => inOrder(() => writer.markFinal(chainId, block)),
      undoReorg: (chainId, ancestor) =>
        inOrder(async () => {
          const chain = progress.get(chainId);
          const undone = writer
            .undoReorg(chainId, ancestor)
            .catch((error: unknown) => Promise.reject(blame(chainId, error)));
          if (!(await undone) || !chain || this.#streams.get(chainId)?.isReplay) return;
          chain.reorgs++;
          log.info(
            { chain: chainId },
            `The chain has forked${ancestor ? ` after block ${ancestor.height}` : ""}. Its orphaned blocks are undone.`,
          );
        }),
      finish: (heights) => inOrder(() => this.#finish(heights)),
      lastWriteTime: () => inOrder(() => writer.lastWriteTime()),
      requireSameHandlers: () => requireSameHandlers(options.chains),
      noteDeployment: (chainId, height) => inOrder(() => this.#noteDeployment(chainId, height)),
      findRows: (query) => {
        indexes.noteLookup(query);
        return rows.find(query);
      },
      walkRows: rows.walk,
      tableBytes: rows.tableBytes,
      readEffects: effects.read,
      writeEffects: effects.write,
      openStream: (chainId, after) => inOrder(() => this.#openStream(chainId, after)),
      nextEvent: async (chainId, number) => {
        const open = this.#streams.get(chainId);
        if (open?.number !== number) return undefined;
        const event = await open.stream.next();
        if (event?.kind === "reorg") open.isReplay = event.isReplay;
        return event;
      },
      targetHeight: (chainId) => this.#chain(chainId).sync.status().target,
      askSync: (chainId, request) => this.#chain(chainId).sync.serve(request),
      report: (work) => {
        for (const chain of progress.values()) chain.worked(work);
      },
      waitingFor: (reason) => {
        this.heldUpBy = reason;
      },
      log: writeLogLine,
    };
  }

  closeStreams(): void {
    this.#closed = true;
    for (const { stream } of this.#streams.values()) stream.close();
    this.#streams.clear();
  }

  #chain(chainId: string): IndexedChain {
    return this.#options.chains.filter(({ manifest }) => manifest.chainId === chainId)[0];
  }

  async #finish(heights: Record<string, number>): Promise<boolean> {
    const finished = await this.#parts.writer.finish(heights);
    for (const chainId of Object.keys(heights)) this.#parts.progress.get(chainId)?.reachedEnd(finished);
    return finished;
  }

  async #noteDeployment(chainId: string, height: number): Promise<void> {
    const { manifest, handlersHash: hash } = this.#chain(chainId);
    if (!hash || !(await this.#parts.writer.noteDeployment(chainId, { height, hash, name: deploymentName(manifest) })))
      return;
    const earlier = `Earlier blocks keep what the old ones wrote, unless "chainloom reindex" runs them again.`;
    const message = `The handlers have changed. The new ones (${hash}) run from block ${height} on.`;
    log.info({ chain: chainId }, height > firstHeight(manifest) ? `${message} ${earlier}` : message);
  }

  async #openStream(chainId: string, after: number): Promise<number> {
    this.#streams.get(chainId)?.stream.close();
    this.#streams.delete(chainId);
    const known = await readKnownBlocks(this.#parts.reader, this.#options.layout, chainId);
    const number = ++this.#opened;
    if (!this.#closed) this.#streams.set(chainId, { number, stream: this.#chain(chainId).sync.open({ after, known }) });
    return number;
  }

  async #remoteChanges(after: number | undefined, cached: string[]): Promise<RemoteChanges> {
    const remote = await this.#parts.writer.remoteChanges(after, cached);
    for (const [chainId, progress] of this.#parts.progress) progress.standsAt(remote.checkpoints[chainId]);
    return remote;
  }

  async #commit(batch: Batch, cached: string[], unlocksTables: boolean): Promise<RemoteChanges | undefined> {
    this.committingSince = performance.now();
    const remote = await this.#parts.indexes
      .around(batch, () => this.#parts.writer.commit(batch, cached, unlocksTables))
      .finally(() => {
        this.committingSince = this.heldUpBy = undefined;
      });
    for (const { chainId, before, after, atHead } of batch.advances) {
      const progress = this.#parts.progress.get(chainId);
      if (remote) progress?.committed(before, after, atHead);
      else if (progress) progress.conflicts++;
    }
    return remote;
  }
}
