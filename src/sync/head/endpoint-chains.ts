// A chain id does not name a chain: forks and copies of a network share it. Final blocks do.
import { toQuantity } from "../../common/quantity.js";
import { expectRpcError } from "../../rpc/error.js";
import type { EndpointHandle, RpcClient, RpcMeaning, Send } from "../../rpc/types.js";
import type { BlockRef, RpcBlock, StreamEvent } from "../types.js";

const RECHECK_MS = 60_000;
const LACKS_IT: RpcMeaning[] = ["block-not-yet-known", "history-pruned", "tag-unsupported", "unknown"];

/** Undefined if the endpoint does not have it. A zero hash is a stand-in for a block that it lacks. */
export async function blockOn(send: Send, block: number | string): Promise<RpcBlock | undefined> {
  try {
    const { result } = await send("eth_getBlockByNumber", [
      typeof block === "number" ? toQuantity(block) : block,
      false,
    ]);
    const found = result as RpcBlock | null;
    const isAsked = typeof block === "string" || Number(found?.number) === block;
    return isAsked && found?.hash && !/^0x0+$/.test(found.hash) ? found : undefined;
  } catch (error) {
    const { meaning, rpcCode } = expectRpcError(error);
    if (LACKS_IT.includes(meaning) || (meaning === "server-error" && rpcCode !== undefined)) return undefined;
    throw error;
  }
}

export async function hashOn(send: Send, height: number): Promise<string | undefined> {
  return (await blockOn(send, height))?.hash.toLowerCase();
}

/** Runs `ask` on one endpoint. Undefined if that is out of use or fails. */
export function askOnly<Result>(
  rpc: RpcClient,
  only: EndpointHandle,
  ask: (send: Send) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result | undefined> {
  const route = { method: "eth_getBlockByNumber", only, urgent: true, attempts: 3, signal };
  return rpc
    .route(route, (_, send) => ask(send))
    .catch((error) => (signal?.aborted ? Promise.reject(error) : undefined));
}

/** Keeps endpoints out of use whose final blocks are not those of the others, or of the rows that are stored. */
export class EndpointChains {
  readonly #depth: number;
  readonly #agreed: () => (BlockRef | undefined)[];
  /** The newest final block that handlers have been given. */
  #indexed: BlockRef | undefined;
  #backfilling = false;

  /** `depth` stands in for the finality of an endpoint without the tag. `agreed` gives the first and the final block. */
  constructor(depth: number, agreed: () => (BlockRef | undefined)[]) {
    this.#agreed = agreed;
    this.#depth = depth;
  }

  note(event: StreamEvent): void {
    if (event.kind === "segment") {
      const { final, last, atHead } = event.segment;
      if (final && last) this.#indexed = last;
      this.#backfilling = final && !atHead;
    } else if (event.kind === "final") this.#indexed = event.block;
    else if (event.kind === "reorg" && !event.ancestor) this.#indexed = undefined;
  }

  /** Returns the function that ends it. */
  keepChecking(rpc: RpcClient): () => void {
    const timer = setInterval(() => {
      if (this.#applies(rpc)) for (const endpoint of rpc.handles) void endpoint.recheck();
    }, RECHECK_MS).unref();
    return () => clearInterval(timer);
  }

  /** What is wrong with the endpoint's chain, if anything. */
  async check(rpc: RpcClient, endpoint: EndpointHandle, send: Send): Promise<string | undefined> {
    if (!this.#applies(rpc)) return undefined;
    const differs = (height: number, hash: string, other: string): string =>
      `${endpoint.name} is on another network or fork: its block ${height} is ${hash}, but ${other}`;
    // A lone endpoint may call blocks final that are not, so it is held only to what was indexed.
    const known = [...(rpc.handles.length > 1 ? this.#agreed() : []), this.#indexed].filter((ref) => ref !== undefined);
    for (const { height, hash } of known.sort((a, b) => b.height - a.height)) {
      const own = await hashOn(send, height);
      if (own === hash) break;
      if (own) return differs(height, own, `the chain that is being indexed has ${hash}`);
    }

    const peers = rpc.handles.filter((peer) => peer !== endpoint && peer.up);
    if (peers.length === 0) return undefined;
    const [final, peerFinals] = await Promise.all([
      this.#finalHeight(send),
      Promise.all(peers.map((peer) => askOnly(rpc, peer, (other) => this.#finalHeight(other)))),
    ]);
    const problems: string[] = [];
    let supporters = 1;
    for (const [index, peer] of peers.entries()) {
      const peerFinal = peerFinals[index];
      if (peerFinal === undefined) continue;
      // A block's hash covers all before it, so the first block matters only where one of them lacks the final one.
      const shared = Math.min(final, peerFinal);
      for (const height of new Set([shared, Math.max(0, shared - 1), 0])) {
        const [ours, theirs] = await Promise.all([
          hashOn(send, height),
          askOnly(rpc, peer, (other) => hashOn(other, height)),
        ]);
        if (!ours || !theirs) continue;
        if (ours === theirs) supporters++;
        else problems.push(differs(height, ours, `that of ${peer.name} is ${theirs}`));
        break;
      }
    }
    return problems.length >= supporters ? problems[0] : undefined;
  }

  /** At the head, parent hashes show a change of chain, and a development chain may be reset. */
  #applies(rpc: RpcClient): boolean {
    return rpc.handles.length > 1 || this.#backfilling;
  }

  async #finalHeight(send: Send): Promise<number> {
    const [tagged, { result }] = await Promise.all([blockOn(send, "finalized"), send("eth_blockNumber", [])]);
    return Number(tagged?.number) || Math.max(0, (Number(result) || 0) - this.#depth);
  }
}
