import type { Call, RpcDialect, RpcMeaning, SeenBlock, WordedRefusal } from "../../../rpc/dialect.js";
import { readHash } from "../manifest/shape.js";

/** A block takes a call of its own, so a backfill is as fast as the number that are under way. */
const MAX_SOCKET_CALLS = 512;
const CHAIN_DATA =
  /^(chain_get(Block|BlockHash|Header|FinalizedHead)|state_(queryStorageAt|getRuntimeVersion|getMetadata)|system_\w+)$/;

/** Nodes give one code, 4003, to all of the first three, and name the block as unknown in the first too. */
const WORDINGS: [RpcMeaning, RegExp][] = [
  ["history-pruned", /state already discarded|state.{0,40}\bpruned/],
  ["block-not-yet-known", /unknown ?block|header was not found|block.{0,80} not found/],
  ["execution-failed", /execution failed|wasm trap|exported method|runtime panicked|function .{0,80}not found/],
  ["method-unsupported", /unsafe to be called externally/],
  ["rate-limited", /server is busy|too many (connections|subscriptions)/],
  ["response-too-large", /response is too big/],
];

export function heightIn(header: unknown): number | undefined {
  const written = (header as { number?: unknown } | null | undefined)?.number;
  const height = typeof written === "string" || typeof written === "number" ? Number(written) : Number.NaN;
  return Number.isSafeInteger(height) && height >= 0 ? height : undefined;
}

function seenIn(header: unknown, hash: string | undefined): SeenBlock | undefined {
  const height = heightIn(header);
  if (height === undefined) return undefined;
  return { height, hash, parentHash: readHash((header as { parentHash?: unknown }).parentHash), isHead: !hash };
}

function firstParameter({ params }: Call): unknown {
  return Array.isArray(params) ? params[0] : undefined;
}

function meaningOf({ method }: Call, { message, data, turnedAway }: WordedRefusal): RpcMeaning | undefined {
  const [meaning] = WORDINGS.find(([, pattern]) => pattern.test(`${message} ${data}`)) ?? [];
  // Only a call into the runtime can fail in a way that every node would repeat.
  if (meaning === "execution-failed" && (turnedAway || CHAIN_DATA.test(method))) return turnedAway ?? "server-error";
  return meaning;
}

export const dialect: RpcDialect = {
  chainId: { call: { method: "chain_getBlockHash", params: [0] }, read: readHash },
  head: { method: "chain_getHeader", params: [] },
  blockMethod: "chain_getBlockHash",
  newHeads: {
    subscribe: { method: "chain_subscribeNewHeads", params: [] },
    blockIn: (header) => seenIn(header, undefined),
  },
  maxSocketCalls: MAX_SOCKET_CALLS,
  blockIn: (call, result) =>
    call.method === "chain_getHeader" ? seenIn(result, readHash(firstParameter(call))) : undefined,
  asksFor(call) {
    if (call.method === "chain_getFinalizedHead") return "final";
    return /^chain_get(Header|BlockHash)$/.test(call.method) && firstParameter(call) === undefined ? "head" : undefined;
  },
  readsChainData: (method) => CHAIN_DATA.test(method),
  meaningOf,
};
