import { ChainloomError } from "../common/errors.js";
import type { Logger } from "../common/log.js";
import type { EvmManifest } from "../families/evm/manifest/types.js";
import type { ChainManifest } from "../project/manifest.js";
import { createRpcClient } from "../rpc/client.js";
import { expectRpcError } from "../rpc/error.js";
import type { ChainCheck, RpcClient } from "../rpc/types.js";
import { createContext, type SyncContext } from "./context.js";
import { EndpointChains } from "./head/endpoint-chains.js";
import { defaultDepth } from "./head/finality.js";
import type { SyncRequest } from "./protocol.js";
import { serve } from "./serve.js";
import { childController } from "./stream/abort.js";
import { targetOf } from "./stream/backfill.js";
import { Stream } from "./stream/stream.js";
import type { BlockRef, ChainSync, RpcBlock, SyncOptions } from "./types.js";

const CLOSE_MILLIS = 1000;

/** Empty if no endpoint has block 0, as on chains that began from a snapshot. */
export async function readGenesisHash(rpc: RpcClient, signal: AbortSignal | undefined): Promise<string> {
  try {
    const block = await rpc.request<RpcBlock | null>("eth_getBlockByNumber", ["0x0", false], {
      signal,
      attempts: 6,
      throwOn: ["block-not-yet-known", "unknown"],
    });
    return block?.hash?.toLowerCase() ?? "";
  } catch (error) {
    expectRpcError(error);
    return "";
  }
}

export function createChainSync(manifest: ChainManifest, options: SyncOptions, logger: Logger): ChainSync {
  const { chainId, endpoints, finalityDepth } = manifest;
  const chains = new EndpointChains(
    finalityDepth ?? defaultDepth({ chainId, blockConfirmations: options.blockConfirmations }),
    () => [genesis, context?.head.final],
  );
  const checkChain: ChainCheck = (endpoint, send) => chains.check(rpc, endpoint, send);
  const rpc = createRpcClient({ chainId, endpoints, logger, checkChain });
  const stopChecking = chains.keepChecking(rpc);
  const lifetime = childController();
  let genesis: BlockRef | undefined;
  let context: SyncContext | undefined;
  let stream: Stream | undefined;
  let stopPushes: (() => void) | undefined;

  function connected(): SyncContext {
    if (!context) throw new Error("connect() must have resolved before a chain is read.");
    return context;
  }

  return {
    async connect(signal) {
      await rpc.connect(signal);
      const genesisHash = await readGenesisHash(rpc, signal);
      if (genesisHash) genesis = { height: 0, hash: genesisHash };
      context = createContext(manifest as EvmManifest, options, { rpc, genesisHash, signal: lifetime.signal }, logger);
      return { genesisHash };
    },

    open(resume) {
      const { head } = connected();
      stopPushes ??= rpc.onNewHead((header) => head.push(header));
      stream?.close();
      const opened = new Stream(connected(), resume, lifetime.signal);
      stream = opened;
      return {
        async next() {
          const event = await opened.next();
          chains.note(event);
          return event;
        },
        close: () => opened.close(),
      };
    },

    blockAt: (height, signal) => connected().headers.atOrBelow(height, { signal }),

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
      const headUnknown = context?.head.isUnknown;
      const failure = rpc.waitingFor() ?? (headUnknown ? "an endpoint to tell the newest block" : undefined);
      return {
        head: context?.head.tip?.height,
        finalized: context?.head.final?.height,
        target: context && targetOf(context),
        headMovedAt: context?.head.movedAt,
        headUnknown,
        endpointsFailing: failure !== undefined,
        waitingFor: failure ?? stream?.waitingFor,
        cacheHits: context?.counts.hits ?? 0,
        cacheMisses: context?.counts.misses ?? 0,
        endpoints: rpc.endpoints(),
      };
    },

    async close() {
      stream?.close();
      stopPushes?.();
      stopChecking();
      // The last write may need a call, to tie it to the chain, which an endpoint that is down must not hold up.
      const end = (): void => lifetime.abort(new ChainloomError("sync-closed", "The chain's sync has been closed."));
      const deadline = setTimeout(end, CLOSE_MILLIS);
      await context?.cache?.flush();
      clearTimeout(deadline);
      end();
      await rpc.close();
    },
  };
}
