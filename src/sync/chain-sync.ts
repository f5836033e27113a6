import type { BlockRef } from "../chain/blocks.js";
import { ChainloomError } from "../common/errors.js";
import type { Logger } from "../common/log.js";
import type { ChainManifest } from "../project/manifest.js";
import type { ChainCheck, RpcClient } from "../rpc/types.js";
import { type ChainConnection, openConnection, readGenesisHash } from "./connection.js";
import { createEngine, type SyncEngine } from "./engine.js";
import { EndpointChains } from "./head/endpoint-chains.js";
import type { SyncRequest } from "./protocol.js";
import { serve } from "./serve.js";
import { childController } from "./stream/abort.js";
import { targetOf } from "./stream/backfill.js";
import { Stream } from "./stream/stream.js";
import type { ChainSync, SyncOptions } from "./types.js";

const CLOSE_MS = 1000;

export function createChainSync(manifest: ChainManifest, options: SyncOptions, logger: Logger): ChainSync {
  const lifetime = childController();
  let rpc: RpcClient | undefined;
  let chains: EndpointChains | undefined;
  let genesis: BlockRef | undefined;
  let engine: SyncEngine | undefined;
  let stream: Stream | undefined;
  let stopPushes: (() => void) | undefined;

  function connected(): SyncEngine {
    if (!engine) throw new Error("connect() must have resolved before a chain is read.");
    return engine;
  }

  return {
    async connect(signal) {
      const checkChain: ChainCheck = async (endpoint, send) => chains?.check(connection, endpoint, send);
      const connection: ChainConnection = await openConnection(manifest, options, logger, checkChain);
      const { finality, sources } = connection;
      lifetime.signal.throwIfAborted();
      rpc = connection.rpc;
      chains = new EndpointChains(finality.finalityDepth ?? finality.fallbackDepth, () => [
        genesis,
        engine?.head.final,
      ]);
      chains.keepChecking(rpc, lifetime.signal);
      await rpc.connect(signal);
      await sources.checkEndpoints?.(signal);
      const genesisHash = await readGenesisHash(connection, signal);
      if (genesisHash) genesis = { height: 0, hash: genesisHash };
      engine = createEngine(connection, genesisHash, lifetime.signal);
      return { genesisHash, metadata: await sources.metadata?.(signal) };
    },

    open(resume) {
      const { head } = connected();
      stopPushes ??= rpc?.onNewHead((header) => head.push(header));
      stream?.close();
      const opened = new Stream(connected(), resume, lifetime.signal);
      stream = opened;
      return {
        async next() {
          const event = await opened.next();
          chains?.note(event);
          return event;
        },
        close: () => opened.close(),
      };
    },

    async blockAt(height, signal) {
      const { headers, parts } = connected();
      return parts.withTime(await headers.atOrBelow(height, { signal }), { final: false, signal });
    },

    async finalHeight(signal) {
      const { head } = connected();
      await head.poll(signal);
      await head.refreshFinality(true, signal);
      return head.final?.height ?? -1;
    },

    async serve(request) {
      return serve(connected(), request as SyncRequest, lifetime.signal);
    },

    status() {
      const headUnknown = engine?.head.isUnknown;
      const failure = rpc?.waitingFor() ?? (headUnknown ? "an endpoint to tell the newest block" : undefined);
      return {
        head: engine?.head.tip?.height,
        finalized: engine?.head.final?.height,
        target: engine && targetOf(engine),
        headMovedAt: engine?.head.movedAt,
        headUnknown,
        endpointsFailing: failure !== undefined,
        waitingFor: failure ?? stream?.waitingFor,
        cacheHits: engine?.counts.hits ?? 0,
        cacheMisses: engine?.counts.misses ?? 0,
        guessedCalls: engine?.guessCounts?.guessed ?? 0,
        wastedCalls: engine?.guessCounts?.wasted ?? 0,
        endpoints: rpc?.endpoints() ?? [],
      };
    },

    async close() {
      stream?.close();
      stopPushes?.();
      // The last write may need a call, to tie it to the chain, which an endpoint that is down must not hold up.
      const end = (): void => lifetime.abort(new ChainloomError("closed", "The chain's sync has been closed."));
      const deadline = setTimeout(end, CLOSE_MS);
      await engine?.cache?.flush();
      clearTimeout(deadline);
      end();
      await rpc?.close();
    },
  };
}
