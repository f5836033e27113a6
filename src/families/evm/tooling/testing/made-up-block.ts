import { toHex, zeroAddress, zeroHash } from "viem";
import { keccak } from "../../../../common/keccak.js";
import { toQuantity } from "../../../../common/quantity.js";
import { type CallFrame, framesOf } from "../../sources/traces/frames.js";
import type { ChainTrace, RpcLog, RpcReceipt, RpcTransaction } from "../../sync/types.js";
import { type Encoder, encodeCall, SOME_CONTRACT } from "./encoder.js";
import type { CallSpec, TransactionSpec } from "./specs.js";
import type { WholeBlock } from "./whole-block.js";

export interface MadeUpHeader {
  chainId: string;
  number: number;
  timestamp: number;
}

const SOME_SENDER = "0x0000000000000000000000000000000000001234";
const GAS = 21_000n;
const EMPTY_BLOOM = `0x${"0".repeat(512)}`;

function madeUpHash(...parts: (string | number)[]): string {
  return toHex(keccak(parts.join("/")));
}

function makeUpFrame(spec: CallSpec, caller: string, encoder: Encoder): CallFrame {
  const { type = "call", from = caller, output, reverted: error } = spec;
  const called = spec.function ? encoder.find("function", spec.function, spec.to) : undefined;
  const to = spec.to ?? called?.address ?? SOME_CONTRACT;
  const input = called ? encodeCall(called.item, spec.params) : spec.input;
  const runsIn = type === "delegatecall" || type === "callcode" ? from : to;
  const calls = spec.calls?.map((call) => makeUpFrame(call, runsIn, encoder));
  return { type, from, to, value: toQuantity(spec.value ?? 0n), input, output, error, calls };
}

/** A block as an endpoint would give it, with plain values for whatever the test leaves out. */
export function makeUpBlock(header: MadeUpHeader, specs: TransactionSpec[], encoder: Encoder): WholeBlock {
  const { chainId, number } = header;
  const place = { blockNumber: toQuantity(number), blockHash: madeUpHash(chainId, number) };
  const transactions: RpcTransaction[] = [];
  const logs: RpcLog[] = [];
  const traces: ChainTrace[] = [];
  const receipts = new Map<string, RpcReceipt>();
  let gasSoFar = 0n;

  for (const [index, spec] of specs.entries()) {
    const hash = spec.hash ?? madeUpHash(chainId, number, index);
    const position = { ...place, transactionIndex: toQuantity(index) };
    const ownLogs = (spec.logs ?? []).map((log, at) => ({
      ...encoder.log(log),
      ...position,
      transactionHash: hash,
      logIndex: toQuantity(logs.length + at),
    }));
    const called = spec.function ? encoder.find("function", spec.function, spec.to ?? undefined) : undefined;
    const to = spec.to === undefined ? (called?.address ?? ownLogs.at(0)?.address ?? SOME_CONTRACT) : spec.to;
    const shared = { ...position, from: spec.from ?? SOME_SENDER, to, type: "0x2" };
    const gasPrice = toQuantity(spec.gasPrice ?? 1n);
    const gasUsed = spec.gasUsed ?? GAS;
    gasSoFar += gasUsed;
    const created = to === null ? `0x${hash.slice(-40)}` : null;
    const top = makeUpFrame(
      { ...spec, to: to ?? String(created), type: created ? "create" : "call" },
      SOME_SENDER,
      encoder,
    );
    traces.push(...framesOf(top, hash, index));
    logs.push(...ownLogs);
    transactions.push({
      hash,
      ...shared,
      chainId: toQuantity(BigInt(chainId)),
      input: top.input ?? "0x",
      value: toQuantity(spec.value ?? 0n),
      gas: toQuantity(gasUsed),
      gasPrice,
      r: zeroHash,
      s: zeroHash,
    });
    receipts.set(hash, {
      transactionHash: hash,
      ...shared,
      contractAddress: created,
      status: spec.reverted ? "0x0" : "0x1",
      gasUsed: toQuantity(gasUsed),
      cumulativeGasUsed: toQuantity(gasSoFar),
      effectiveGasPrice: gasPrice,
      logsBloom: EMPTY_BLOOM,
      logs: ownLogs,
    });
  }

  const block = {
    number: place.blockNumber,
    hash: place.blockHash,
    parentHash: madeUpHash(chainId, number - 1),
    timestamp: toQuantity(header.timestamp),
    miner: zeroAddress,
    gasUsed: toQuantity(gasSoFar),
    logsBloom: EMPTY_BLOOM,
    extraData: "0x",
    uncles: [],
    transactions,
  };
  return { block, logs, traces, receipt: async (hash) => receipts.get(hash) as RpcReceipt };
}
