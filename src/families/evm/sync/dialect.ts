import type { Call, RpcDialect, RpcMeaning, SeenBlock, WordedRefusal } from "../../../rpc/dialect.js";
import { describesRevert, meaningOfHalt } from "./halts.js";

const CHAIN_DATA = /^eth_(blockNumber|getLogs|getBlock\w+|getTransactionReceipt)$/;
/** Failures that say nothing about a block tag in the call. */
const PASSING: RpcMeaning[] = ["rate-limited", "quota-exhausted", "unauthorized", "timeout", "batch-refused"];

function paramAt({ params }: Call, index: number): unknown {
  return Array.isArray(params) ? params[index] : undefined;
}

function usesFinalityTag({ params }: Call): boolean {
  const values = Object.values(params).flatMap((param) =>
    param && typeof param === "object" ? Object.values(param) : [param],
  );
  return values.includes("finalized") || values.includes("safe");
}

function seenBlock(block: unknown, isHead: boolean): SeenBlock {
  const { number, hash, parentHash } = Object(block) as { number?: unknown; hash?: string; parentHash?: string };
  return { height: Number(number ?? Number.NaN), hash, parentHash, isHead };
}

function meaningOf(call: Call, refusal: WordedRefusal): RpcMeaning | undefined {
  const { status, code, turnedAway, worded, usual } = refusal;
  if (describesRevert(call.method, refusal)) return turnedAway ?? "execution-failed";
  // Lotus refuses a height without a block in words of its own.
  if (call.method.startsWith("eth_getBlockBy") && refusal.message.includes("null round")) return "block-not-yet-known";
  const mayHaveRun = !turnedAway && (!worded || worded === "server-error");
  const halt = mayHaveRun ? meaningOfHalt(call.method, paramAt(call, 0), refusal) : undefined;
  const isAboutTag = code !== undefined && status < 500 && !PASSING.includes(usual) && usesFinalityTag(call);
  return halt ?? (isAboutTag ? "tag-unsupported" : undefined);
}

export const dialect: RpcDialect = {
  chainId: {
    call: { method: "eth_chainId", params: [] },
    read: (result) => (/^(0x[\da-f]+|\d+)$/i.test(String(result)) ? String(BigInt(String(result))) : undefined),
  },
  head: { method: "eth_blockNumber", params: [] },
  blockMethod: "eth_getBlockByNumber",
  newHeads: {
    subscribe: { method: "eth_subscribe", params: ["newHeads"] },
    blockIn: (header) => seenBlock(header, true),
  },
  blockIn(call, result) {
    if (call.method === "eth_blockNumber") return seenBlock({ number: result }, true);
    return call.method.startsWith("eth_getBlockBy") ? seenBlock(result, paramAt(call, 0) === "latest") : undefined;
  },
  asksFor(call) {
    const { method } = call;
    if (method === "eth_blockNumber" || (method === "eth_getBlockByNumber" && paramAt(call, 0) === "latest"))
      return "head";
    return usesFinalityTag(call) ? "final" : undefined;
  },
  readsChainData: (method) => CHAIN_DATA.test(method),
  isRangeQuery: (method) => method === "eth_getLogs" || method === "trace_filter",
  sizeClassOf: (call) => (paramAt(call, 1) === true ? `${call.method} in full` : call.method),
  meaningOf,
  failureIn({ method }, envelope) {
    // Nethermind streams long results, and can say only after the last item that it stopped early.
    const status = String(Object(envelope)._streamStatus ?? "complete").toLowerCase();
    if (status === "truncated") return { meaning: "response-too-large", detail: "it cut its reply short" };
    if (status !== "complete") return { meaning: "timeout", detail: "it stopped in the middle of its reply" };
    // reth fills the history that it was started without with headers that hold only a number.
    const { hash, number, timestamp } = Object(method.startsWith("eth_getBlockBy") && envelope.result);
    if (!/^0x0+$/.test(String(hash)) || Number(timestamp) !== 0) return undefined;
    return { meaning: "history-pruned", detail: `it has only a stand-in for block ${Number(number)}` };
  },
};
