// Forks and copies of a network share its chain id, so endpoints are also compared by their final blocks.

import type { BlockRef } from "../../chain/blocks.js";
import type { EndpointHandle, RpcClient, Send } from "../../rpc/types.js";
import type { StreamEvent } from "../types.js";
import { askOnly, type ChainAccess, SingleEndpoint } from "./single-endpoint.js";

const RECHECK_MS = 60_000;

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

  keepChecking(rpc: RpcClient, signal: AbortSignal): void {
    const timer = setInterval(() => {
      if (this.#applies(rpc)) for (const endpoint of rpc.handles) void endpoint.recheck();
    }, RECHECK_MS).unref();
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** What is wrong with the endpoint's chain, if anything. */
  async check(chain: ChainAccess, endpoint: EndpointHandle, send: Send): Promise<string | undefined> {
    const { rpc, headerSource } = chain;
    const asked = new SingleEndpoint(rpc, headerSource, send);
    if (!this.#applies(rpc)) return undefined;
    const differs = (height: number, hash: string, other: string): string =>
      `${endpoint.name} is on another network or fork: its block ${height} is ${hash}, but ${other}`;
    // A lone endpoint may call blocks final that are not, so it is held only to what was indexed.
    const known = [...(rpc.handles.length > 1 ? this.#agreed() : []), this.#indexed].filter((ref) => ref !== undefined);
    for (const { height, hash } of known.sort((a, b) => b.height - a.height)) {
      const own = await asked.hashAt(height);
      if (own === hash) break;
      if (own) return differs(height, own, `the chain that is being indexed has ${hash}`);
    }

    const peers = rpc.handles.filter((peer) => peer !== endpoint && peer.up);
    if (peers.length === 0) return undefined;
    const [final, peerFinals] = await Promise.all([
      this.#finalHeight(asked),
      Promise.all(peers.map((peer) => askOnly(chain, peer, (other) => this.#finalHeight(other)))),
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
          asked.hashAt(height),
          askOnly(chain, peer, (other) => other.hashAt(height)),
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

  async #finalHeight(endpoint: SingleEndpoint): Promise<number> {
    const [final, head] = await Promise.all([endpoint.finalized(), endpoint.headHeight()]);
    return final?.height || Math.max(0, head - this.#depth);
  }
}
