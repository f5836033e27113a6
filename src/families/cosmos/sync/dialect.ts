// CometBFT gives nearly every refusal the code -32603 and the message "Internal error", with the reason in `data`.

import { normalChainId } from "../../../project/checking/values.js";
import type { Call, RpcDialect, RpcMeaning, SeenBlock, WordedRefusal } from "../../../rpc/dialect.js";
import { engineHash, type RpcBlock, type RpcQuery, type RpcStatus } from "../blocks/replies.js";

export const STATUS: Call = { method: "status", params: {} };

/** Gateways often bar these, which only save calls. That says nothing about the key. */
const OPTIONAL_METHODS = ["blockchain", "tx_search"];

const WORDINGS: [RegExp, RpcMeaning][] = [
  [/is not available, lowest height is|is not persisting/, "history-pruned"],
  // A node stores a block before it has run it.
  [
    /must be less than or equal to the current blockchain height|could not find results for height/,
    "block-not-yet-known",
  ],
  [/indexing is disabled|no kveventsink/, "method-unsupported"],
];

/** What an application says when it could not look, as against what it found. The first that matches wins. */
const QUERY_FAILURES: [RegExp, RpcMeaning][] = [
  [/height in the future|is not ready/, "block-not-yet-known"],
  [/failed to load state|version does not exist|version mismatch|prun(ed|ing)|no commit info found/, "history-pruned"],
  [/context (cancel|deadline)/, "timeout"],
  [
    /out of gas|ran out of gas|panic|(level|rocks|pebble)db|iavl|too many open files|input\/output error|cache error|error opening wasm|code = (internal|unavailable|resourceexhausted|canceled|deadlineexceeded)/,
    "server-error",
  ],
];
/** The SDK's codes for an error of unknown cause and for a panic. */
const INTERNAL_CODES = [1, 111_222];

function meaningIn(wordings: [RegExp, RpcMeaning][], text: string): RpcMeaning | undefined {
  return wordings.find(([pattern]) => pattern.test(text))?.[1];
}

function seenBlock(reply: unknown, isHead: boolean): SeenBlock | undefined {
  const { block_id, block } = Object(reply) as Partial<RpcBlock>;
  if (!block?.header) return undefined;
  const [hash, parentHash] = [block_id, block.header.last_block_id].map((id) => id?.hash && engineHash(id.hash));
  return { height: Number(block.header.height), hash, parentHash, isHead };
}

function meaningOf({ method, params }: Call, { message, data, usual }: WordedRefusal): RpcMeaning | undefined {
  const said = `${message} ${data}`;
  // The node has moved one end of the range to the oldest or the newest block that it has.
  const lowest = /min height (\d+) can't be greater than max height/.exec(said)?.[1];
  if (lowest) return Number(lowest) > Number(Object(params).minHeight) ? "history-pruned" : "block-not-yet-known";
  return (
    meaningIn(WORDINGS, said) ??
    (usual === "unauthorized" && OPTIONAL_METHODS.includes(method) ? "method-unsupported" : undefined)
  );
}

function queryFailure(asked: string | undefined, result: unknown): { meaning: RpcMeaning; detail: string } | undefined {
  const { response } = Object(result) as Partial<RpcQuery>;
  if (!response) return { meaning: "server-error", detail: "its reply holds no response" };
  const { code = 0, log = "", height } = response;
  if (code === 0) {
    const isPinned = asked === undefined || Number(height) === Number(asked);
    return isPinned
      ? undefined
      : { meaning: "history-pruned", detail: `it answered for block ${height}, not ${asked}` };
  }
  const meaning = meaningIn(QUERY_FAILURES, log.toLowerCase()) ?? (INTERNAL_CODES.includes(code) && "server-error");
  return meaning ? { meaning, detail: log } : undefined;
}

export const dialect: RpcDialect = {
  chainId: {
    call: STATUS,
    read(result) {
      const network = (Object(result) as Partial<RpcStatus>).node_info?.network;
      return typeof network === "string" && network ? normalChainId(network) : undefined;
    },
  },
  head: STATUS,
  blockMethod: "block",
  newHeads: {
    subscribe: { method: "subscribe", params: { query: "tm.event='NewBlock'" } },
    blockIn: (message) => seenBlock(Object(message).data?.value, true),
  },
  // A node answers a socket's calls one by one, and drops a client for which 100 replies are waiting.
  maxSocketCalls: 64,
  socketPath: "/websocket",
  batchSize: 10,
  blockIn({ method }, result) {
    if (method === "block") return seenBlock(result, false);
    const newest = method === "status" ? (Object(result) as Partial<RpcStatus>).sync_info : undefined;
    return (
      newest && { height: Number(newest.latest_block_height), hash: engineHash(newest.latest_block_hash), isHead: true }
    );
  },
  asksFor: ({ method }) => (method === "status" ? "head" : undefined),
  readsChainData: (method) => method === "status" || method === "block" || method === "block_results",
  isRangeQuery: (method) => method === "tx_search",
  meaningOf,
  failureIn: ({ method, params }, { result }) =>
    method === "abci_query" ? queryFailure(Object(params).height, result) : undefined,
};
