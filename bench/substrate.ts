// A test chain's transfers on a relay chain, in blocks that weigh what Polkadot's did in 2023.
import { crypto, util } from "../src/families/substrate/polkadot.js";
import { EVENTS_KEY } from "../src/families/substrate/sync/blocks.js";
import { TIME_KEY } from "../src/families/substrate/sync/requests.js";
import { Encoder } from "../src/families/substrate/tooling/testing/encoder.js";
import { loadRuntime } from "../test/families/substrate/runtimes.js";
import { quantity, type TestChain, word } from "../test/support/chain.js";
import { type Protocol, Refusal } from "../test/support/rpc-server.js";
import { balanceAt } from "./chains.js";

const PARACHAIN_EVENTS = 40;
const INHERENT_BYTES = 39_000;

const accountOf = (address: string): string => address.padEnd(66, "0");
const littleEndian = (value: number | bigint, bytes: number): string =>
  util.u8aToHex(util.bnToU8a(value, { bitLength: 8 * bytes }));

/** Blocks are made before the clock starts, so that the server costs little. Headers hash as real ones do. */
export async function substrateProtocol(chain: TestChain): Promise<Protocol> {
  const runtime = await loadRuntime("v14/polkadot");
  const encoder = new Encoder(runtime);
  const candidate = { module: "paraInclusion", method: "CandidateIncluded", data: [{}, `0x${"ab".repeat(200)}`, 1, 1] };
  const inherent = { module: "system", method: "remark", args: [`0x${"cd".repeat(INHERENT_BYTES)}`] };
  const parachainEvents = encoder.block({ initialization: Array(PARACHAIN_EVENTS).fill(candidate) }).events.slice(4);
  const [parachainInherent] = encoder.block({ calls: [inherent] }).extrinsics;

  const blocks: { hash: string; header: object; events: Uint8Array; extrinsics: string[] }[] = [];
  for (let height = 0; height <= chain.head; height++) {
    const payments = chain.transfers(height, height).map(({ from, to, value }) => {
      const [sender, recipient] = [accountOf(from), accountOf(to)];
      const events = [
        { module: "balances", method: "Withdraw", data: [sender, 500] },
        { module: "balances", method: "Transfer", data: [sender, recipient, value] },
        { module: "transactionPayment", method: "TransactionFeePaid", data: [sender, 500, 0] },
      ];
      return { module: "balances", method: "transferKeepAlive", args: [recipient, value], signer: sender, events };
    });
    const time = { module: "timestamp", method: "set", args: [chain.time(height) * 1000] };
    const { events, extrinsics } = encoder.block({ calls: [time, { ...inherent, args: ["0x"] }, ...payments] });
    const parentHash = blocks.at(-1)?.hash ?? word(0);
    const header = {
      parentHash,
      number: quantity(height),
      stateRoot: chain.hash(height),
      extrinsicsRoot: word(0),
      digest: { logs: [] },
    };
    const hash =
      height === 0 ? word(chain.chainId) : crypto.blake2AsHex(runtime.registry.createType("Header", header).toU8a());
    blocks.push({ hash, header, events: util.hexToU8a(events), extrinsics: extrinsics.with(1, parachainInherent) });
  }
  const heights = new Map(blocks.map(({ hash }, height) => [hash, height]));
  const at = (hash?: string | null): number => heights.get(hash ?? "") ?? chain.head;

  function stored(key: string, hash?: string): string | null {
    const height = at(hash);
    if (key === TIME_KEY) return littleEndian(chain.time(height) * 1000, 8);
    if (key === EVENTS_KEY) {
      const { events } = blocks[height];
      const [offset, count] = util.compactFromU8aLim(events);
      const rest = Buffer.from(events.subarray(offset)).toString("hex");
      return util.u8aToHex(util.compactToU8a(count + PARACHAIN_EVENTS)) + parachainEvents + rest;
    }
    // The only map that handlers read is `System.Account`, whose key ends with the account.
    if (key.length <= EVENTS_KEY.length) return null;
    const free = littleEndian(balanceAt(`0x${key.slice(-64, -24)}`, height), 16);
    return `0x${"00".repeat(16)}${free.slice(2)}${"00".repeat(48)}`;
  }

  const hashAt = (height: unknown = chain.head): string | null => blocks[Number(height ?? chain.head)]?.hash ?? null;
  const methods: Record<string, (...params: never[]) => unknown> = {
    chain_getBlock: (hash: string) => ({
      block: { header: blocks[at(hash)].header, extrinsics: blocks[at(hash)].extrinsics },
    }),
    chain_getBlockHash: (height: unknown) => (Array.isArray(height) ? height.map(hashAt) : hashAt(height)),
    chain_getFinalizedHead: () => hashAt(chain.head - 2),
    chain_getHead: () => hashAt(),
    chain_getHeader: (hash: string) => blocks[at(hash)].header,
    rpc_methods: () => ({ methods: Object.keys(methods) }),
    state_getMetadata: () => runtime.hex,
    state_getRuntimeVersion: () => ({
      ...runtime.version,
      implName: "bench",
      implVersion: 0,
      authoringVersion: 0,
      transactionVersion: 1,
    }),
    state_getStorage: stored,
    state_getStorageAt: stored,
    state_queryStorageAt: (keys: string[], hash: string) => [
      { block: hash, changes: keys.map((key) => [key, stored(key, hash)]) },
    ],
    system_chain: () => "Polkadot",
    system_health: () => ({ peers: 40, isSyncing: false, shouldHavePeers: true }),
    system_properties: () => ({ ss58Format: 0, tokenDecimals: 10, tokenSymbol: "DOT" }),
  };
  return {
    answer({ method, params }) {
      if (!Object.hasOwn(methods, method)) throw new Refusal(-32601, "Method not found");
      return methods[method](...(params as never[]));
    },
    subscribe: "chain_subscribeNewHeads",
    push: () => ({}),
  };
}
