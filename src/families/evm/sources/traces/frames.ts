// Turns Parity's flat traces and geth's nested ones into the same frames. An answer that cannot be used gives a text.

import { addTo } from "../../../../common/lists.js";
import { toQuantity } from "../../../../common/quantity.js";
import type { ChainTrace, TraceType } from "../../sync/types.js";

/** A frame of geth's `callTracer`. */
export interface CallFrame {
  type?: string;
  from?: string;
  to?: string | null;
  value?: string | null;
  input?: string | null;
  output?: string | null;
  error?: unknown;
  calls?: CallFrame[] | null;
}

/** An entry of `trace_block` or `trace_filter`. */
export interface FlatTrace {
  type: string;
  action: Partial<Record<string, string>>;
  result?: Partial<Record<string, string>> | null;
  error?: unknown;
  subtraces: number;
  traceAddress: number[];
  blockNumber: number | string;
  blockHash?: string | null;
  transactionHash?: string | null;
  transactionPosition?: number | string | null;
}

/** The top frame of each transaction, by its hash in lower case. */
export type TopFrames = Map<string, CallFrame>;

const TYPES: Partial<Record<string, TraceType>> = {
  delegatecall: "delegatecall",
  staticcall: "staticcall",
  callcode: "callcode",
  create: "create",
  create2: "create",
  selfdestruct: "selfdestruct",
  suicide: "selfdestruct",
};
/** A `delegatecall` repeats its parent's value, and a `callcode` pays the caller itself. */
const MOVES_VALUE: TraceType[] = ["call", "create", "selfdestruct"];
/** 0x01 to 0x1ff: Ethereum's precompiles, and the range that rollups keep for theirs. */
const PRECOMPILE = /^0x0{37}(?!000)[01]..$/;

/** Rewards belong to no transaction. */
export function isOfTransaction(trace: FlatTrace): trace is FlatTrace & { transactionHash: string } {
  return typeof trace?.transactionHash === "string" && trace.type !== "reward";
}

export function isFlatTrace(trace: FlatTrace): boolean {
  return Array.isArray(trace.traceAddress) && Object(trace.action) === trace.action;
}

export function toCallFrame({ type, action, result, error }: FlatTrace): CallFrame {
  switch (TYPES[type]) {
    case "selfdestruct":
      return { type, from: action.address, to: action.refundAddress, value: action.balance, error };
    case "create":
      return { ...action, type, to: result?.address, input: action.init, output: result?.code, error };
    default:
      return { ...action, type: action.callType ?? type, output: result?.output, error };
  }
}

/** Each frame says how many children it has, which shows an answer that was cut short. */
export function nestFlatTraces(traces: FlatTrace[]): TopFrames | string {
  const byTransaction = new Map<string, FlatTrace[]>();
  for (const trace of traces.filter(isOfTransaction)) addTo(byTransaction, trace.transactionHash.toLowerCase(), trace);
  const tops: TopFrames = new Map();
  for (const [hash, list] of byTransaction) {
    if (!list.every(isFlatTrace)) return "a trace lacks some of its fields";
    const frames = new Map(list.map((trace) => [trace.traceAddress.join(), { trace, frame: toCallFrame(trace) }]));
    const children = new Map<string, { at: number; frame: CallFrame }[]>();
    for (const { trace, frame } of frames.values()) {
      const at = trace.traceAddress.at(-1);
      if (at !== undefined) addTo(children, trace.traceAddress.slice(0, -1).join(), { at, frame });
    }
    for (const [place, { trace, frame }] of frames) {
      frame.calls = (children.get(place) ?? []).sort((a, b) => a.at - b.at).map((child) => child.frame);
      if (frame.calls.length < Number(trace.subtraces)) return `it left out frames of transaction ${hash}`;
    }
    const top = frames.get("");
    if (!top || [...children.keys()].some((place) => !frames.has(place)))
      return `it left out frames of transaction ${hash}`;
    tops.set(hash, top.frame);
  }
  return tops;
}

/** Older nodes name no transaction, and list the block's in order. */
export function readCallTracer(
  entries: { txHash?: string; result?: CallFrame; error?: unknown }[],
  hashes: string[],
): TopFrames | string {
  const tops: TopFrames = new Map();
  for (const [at, entry] of entries.entries()) {
    const hash = entry?.txHash?.toLowerCase() ?? (entries.length === hashes.length ? hashes[at] : undefined);
    if (hash === undefined) return `it traced ${entries.length} of ${hashes.length} transactions`;
    if (entry?.result && typeof entry.result.type !== "string") return "it does not run the callTracer";
    if (entry?.result) tops.set(hash, entry.result);
  }
  return tops;
}

function lowerCase(hex: string | null | undefined): string {
  return hex ? hex.toLowerCase() : "0x";
}

function typeOf({ type = "" }: CallFrame): TraceType {
  return TYPES[type.toLowerCase()] ?? "call";
}

function movedBy(frame: CallFrame): string {
  const { value } = frame;
  return value && value !== "0x" && MOVES_VALUE.includes(typeOf(frame)) ? toQuantity(BigInt(value)) : "0x0";
}

/** Erigon and reth leave such calls out of their flat traces, while geth and anvil list them. */
function isPrecompileCall(frame: CallFrame): boolean {
  const isLeaf = !frame.calls?.length && typeOf(frame) !== "selfdestruct";
  return isLeaf && PRECOMPILE.test(lowerCase(frame.to)) && movedBy(frame) === "0x0";
}

/** A transaction's frames, each before those that it made. */
export function framesOf(top: CallFrame, transactionHash: string, transactionIndex: number): ChainTrace[] {
  const traces: ChainTrace[] = [];
  function visit(frame: CallFrame, traceAddress: number[], parentSucceeded: boolean): void {
    const type = typeOf(frame);
    const success = parentSucceeded && !frame.error;
    // Nodes differ on whether a failed creation has an address and an output.
    const isFailedCreation = type === "create" && Boolean(frame.error);
    traces.push({
      transactionHash,
      transactionIndex,
      traceIndex: traces.length,
      traceAddress,
      type,
      from: lowerCase(frame.from),
      to: isFailedCreation || !frame.to ? null : frame.to.toLowerCase(),
      value: movedBy(frame),
      input: lowerCase(frame.input),
      output: isFailedCreation ? "0x" : lowerCase(frame.output),
      success,
    });
    const calls = frame.calls?.filter((call) => !isPrecompileCall(call)) ?? [];
    for (const [at, call] of calls.entries()) visit(call, [...traceAddress, at], success);
  }
  // The OP Stack's geth gives this for a deposit that failed before it ran.
  if (top.type !== "STOP") visit(top, [], true);
  return traces;
}
