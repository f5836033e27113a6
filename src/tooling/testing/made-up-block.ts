import { keccak256, stringToHex, zeroAddress, zeroHash } from "viem";
import type { RpcLog, RpcReceipt, RpcTransaction } from "../../sync/types.js";
import { type Encoder, encodeCall, SOME_CONTRACT } from "./encoder.js";
import { quantity, type WholeBlock } from "./harness.js";
import type { TransactionSpec } from "./specs.js";

export interface Header {
  chainId: string;
  number: number;
  timestamp: number;
}

const SOME_SENDER = "0x0000000000000000000000000000000000001234";
const GAS = 21_000n;
const EMPTY_BLOOM = `0x${"0".repeat(512)}`;

function madeUpHash(...parts: (string | number)[]): string {
  return keccak256(stringToHex(parts.join("/")));
}

/** A block as an endpoint would give it, with plain values for whatever the test leaves out. */
export function makeUpBlock(header: Header, specs: TransactionSpec[], encoder: Encoder): WholeBlock {
  const { chainId, number } = header;
  const place = { blockNumber: quantity(number), blockHash: madeUpHash(chainId, number) };
  const transactions: RpcTransaction[] = [];
  const logs: RpcLog[] = [];
  const receipts = new Map<string, RpcReceipt>();
  let gasSoFar = 0n;

  for (const [index, spec] of specs.entries()) {
    const hash = spec.hash ?? madeUpHash(chainId, number, index);
    const position = { ...place, transactionIndex: quantity(index) };
    const ownLogs = (spec.logs ?? []).map((log, at) => ({
      ...encoder.log(log),
      ...position,
      transactionHash: hash,
      logIndex: quantity(logs.length + at),
    }));
    const called = spec.function ? encoder.find("function", spec.function, spec.to ?? undefined) : undefined;
    const to = spec.to === undefined ? (called?.address ?? ownLogs.at(0)?.address ?? SOME_CONTRACT) : spec.to;
    const shared = { ...position, from: spec.from ?? SOME_SENDER, to, type: "0x2" };
    const gasPrice = quantity(spec.gasPrice ?? 1n);
    const gasUsed = spec.gasUsed ?? GAS;
    gasSoFar += gasUsed;
    logs.push(...ownLogs);
    transactions.push({
      hash,
      ...shared,
      chainId: quantity(BigInt(chainId)),
      input: called ? encodeCall(called.item, spec.params) : (spec.input ?? "0x"),
      value: quantity(spec.value ?? 0n),
      gas: quantity(gasUsed),
      gasPrice,
      r: zeroHash,
      s: zeroHash,
    });
    receipts.set(hash, {
      transactionHash: hash,
      ...shared,
      contractAddress: to === null ? `0x${hash.slice(-40)}` : null,
      status: spec.reverted ? "0x0" : "0x1",
      gasUsed: quantity(gasUsed),
      cumulativeGasUsed: quantity(gasSoFar),
      effectiveGasPrice: gasPrice,
      logsBloom: EMPTY_BLOOM,
      logs: ownLogs,
    });
  }

  const block = {
    number: place.blockNumber,
    hash: place.blockHash,
    parentHash: madeUpHash(chainId, number - 1),
    timestamp: quantity(header.timestamp),
    miner: zeroAddress,
    gasUsed: quantity(gasSoFar),
    logsBloom: EMPTY_BLOOM,
    extraData: "0x",
    uncles: [],
    transactions,
  };
  return { block, logs, receipt: async (hash) => receipts.get(hash) as RpcReceipt };
}
