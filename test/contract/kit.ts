// What a chain family supplies to run the contract suite. `toy/` is the smallest example, and `evm.ts` the fullest.
//
// Every family serves the same `TestChain`. Each of `chain.logs(height)` is one event, of which only `address` and
// `data` matter: the node sends it in the family's own form. The data source handles the events of `ROOT_ADDRESS`, and
// the template "Child" those of other addresses.

import type { BlockAccess } from "../../src/chain/blocks.js";
import type { TestChain } from "../support/chain.js";
import { fakeManifest } from "../support/manifest.js";
import type { RpcServer, ServerOptions } from "../support/rpc-server.js";

export const ROOT_ADDRESS = `0x${"a".repeat(40)}`;

/** The topic of every event, for the EVM. */
export const EVENT = `0x${"e7e47".padStart(64, "0")}`;

export interface TestEvent {
  address: string;
  data: string;
}

export interface FamilyKit {
  /** A name in `families/index.ts`. */
  family: string;
  /** False where every block is final. */
  forks: boolean;
  /** Whether a child takes only the events of its own address. If not, the first child takes those of all. */
  keyed: boolean;
  /** The ids of chains 1 to 4 must sort in that order. */
  chainIdOf(chain: TestChain): string;
  /** For a node that computes real hashes. By default, `chain.hash`. */
  hashOf?(chain: TestChain, height: number): string;
  /** Usually `serveChain(chain, { ...options, protocol })`, which brings lag, faults, batches and WebSocket. */
  serve(chain: TestChain, options: ServerOptions): Promise<RpcServer>;
  /** The family's own keys of the data source, whose handler has key 0, and of the template, whose handler has key 1. */
  root: object;
  child: object;
  network?: unknown;
  /** Events that may match a handler, in order. There can be others among them. */
  eventsIn(block: BlockAccess): TestEvent[] | Promise<TestEvent[]>;
  /** A bundle whose `handleEvent` calls `handle` of `simulation/handlers.cjs`. */
  mappingFile: string;
  /**
   * What `handleEvent` reads from the chain for an event whose `argument` has that many thousands: a part, a time or a
   * pinned call, as a number that differs between forks. The first reads nothing, and is 0.
   */
  facts: ((chain: TestChain, height: number, log: object, event: { key: number }) => unknown)[];
  /** A pinned call with its true result, and a part that each block has. */
  probe: { call: [string, unknown]; resultAt(chain: TestChain, height: number): unknown; part: string };
  /** For the simulation, endpoints that lie in the family's own ways. See `simulation/lies.ts`. */
  drawLies?(pick: unknown, readsChain: boolean): object;
  serveEndpoints?(scenario: unknown, chain: TestChain, isStarting: () => boolean): Promise<RpcServer[]>;
}

export function manifestOf(kit: FamilyKit, chain: TestChain, urls: string[], endBlock?: number) {
  const common = { assets: {}, mappingFile: kit.mappingFile, endBlock };
  return fakeManifest({
    family: kit.family,
    chainId: kit.chainIdOf(chain),
    endpoints: urls.map((url) => ({ url })),
    network: kit.network,
    dataSources: [{ ...common, ...kit.root, startBlock: 1 }],
    templates: [{ ...common, ...kit.child, name: "Child" }],
  });
}

/** SEEDS=17 replays one seed, and SEEDS=1-5000 runs many. */
export function seedsOf(count: number): number[] {
  const [first, last = first] = (process.env.SEEDS ?? `1-${count}`).split("-").map(Number);
  return Array.from({ length: last - first + 1 }, (_, i) => first + i);
}
