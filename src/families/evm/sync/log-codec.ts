// Logs as bytes. Each block's logs stand alone, so ranges are cut and joined without being decoded.

import type { PackedBlock } from "../../../chain/blocks.js";
import { ChainloomError } from "../../../common/errors.js";
import type { ChainLog, RpcLog } from "./types.js";

const WORD = 32;
const ADDRESS = 20;
const TOPIC_COUNT = 0x1f;
const HAS_EXTRA = 0x20;
const SAME_ADDRESS = 0x40;
const SAME_EVENT = 0x80;
/** Flags, three numbers, the address and the transaction hash. */
const MAX_LOG_HEAD = 1 + 3 * 8 + ADDRESS + WORD;
const USUAL_FIELDS = new Set(
  "address topics data blockNumber blockHash transactionHash transactionIndex logIndex blockTimestamp removed".split(
    " ",
  ),
);
const REQUIRED_FIELD_COUNT = 8;

/** Nearly all logs have none, which counting their fields shows most cheaply. */
export function extraFieldsOf(log: RpcLog): ChainLog["extra"] {
  let count = Number(log.removed === undefined) + Number(log.blockTimestamp === undefined);
  for (const _ in log) count++;
  if (count === REQUIRED_FIELD_COUNT + 2) return undefined;
  const entries = Object.entries(log).filter(([name]) => !USUAL_FIELDS.has(name));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

class LogWriter {
  buffer: Buffer;
  at = 0;
  #needed: number;

  constructor(logs: readonly (RpcLog | ChainLog)[]) {
    let size = 0;
    for (const log of logs) size += MAX_LOG_HEAD + log.topics.length * WORD + (log.data.length >> 1);
    this.buffer = Buffer.allocUnsafe(size);
    this.#needed = size;
  }

  log(log: RpcLog | ChainLog, previous: RpcLog | ChainLog | undefined): void {
    const { topics, data } = log;
    const sameAddress = log.address === previous?.address;
    const sameEvent = topics.length > 0 && topics[0] === previous?.topics[0];
    const dataSize = Math.max(0, (data.length - 1) >> 1);
    const extra = "blockHash" in log ? extraFieldsOf(log) : log.extra;
    this.buffer[this.at++] =
      topics.length | (extra ? HAS_EXTRA : 0) | (sameAddress ? SAME_ADDRESS : 0) | (sameEvent ? SAME_EVENT : 0);
    this.#number(Number(log.transactionIndex));
    this.#number(Number(log.logIndex));
    this.#number(dataSize);
    if (!sameAddress) this.#hex(log.address, ADDRESS);
    this.#hex(log.transactionHash, WORD);
    for (let i = sameEvent ? 1 : 0; i < topics.length; i++) this.#hex(topics[i], WORD);
    if (dataSize > 0) this.#hex(data, dataSize);
    if (extra) this.#json(extra);
  }

  /** The first size left these out, so the buffer grows. Blocks that are done keep their part of the old one. */
  #json(value: object): void {
    const text = JSON.stringify(value);
    const size = Buffer.byteLength(text);
    this.#needed += size + 8;
    if (this.#needed > this.buffer.length)
      this.buffer = Buffer.concat([this.buffer.subarray(0, this.at)], 2 * this.#needed);
    this.#number(size);
    this.at += this.buffer.write(text, this.at);
  }

  #number(value: number): void {
    if (!Number.isSafeInteger(value) || value < 0) throw malformed("an index that is no whole number");
    let rest = value;
    for (; rest > 127; rest = Math.floor(rest / 128)) this.buffer[this.at++] = (rest % 128) + 128;
    this.buffer[this.at++] = rest;
  }

  #hex(text: string, size: number): void {
    const digits = text.slice(2).padStart(size * 2, "0");
    if (digits.length !== size * 2 || this.buffer.write(digits, this.at, size, "hex") !== size) {
      throw malformed(`"${text.slice(0, 80)}" where ${size} bytes of hex belong`);
    }
    this.at += size;
  }
}

function malformed(what: string): ChainloomError {
  return new ChainloomError("bad-chain-data", `An endpoint sent a log with ${what}. Try another endpoint.`);
}

/** Zero is what some nodes send for a time that they do not know. */
function timeOf(log: RpcLog): number | undefined {
  return Number(log.blockTimestamp) * 1000 || undefined;
}

/** `logs` are ordered by block. */
export function packLogs(logs: readonly RpcLog[]): PackedBlock[] {
  const writer = new LogWriter(logs);
  const blocks: PackedBlock[] = [];
  for (let first = 0, next = 0; first < logs.length; first = next) {
    const { blockNumber, blockHash } = logs[first];
    const start = writer.at;
    for (; next < logs.length && logs[next].blockNumber === blockNumber; next++) {
      writer.log(logs[next], next > first ? logs[next - 1] : undefined);
    }
    blocks.push({
      height: Number(blockNumber),
      hash: blockHash.toLowerCase(),
      timeMs: timeOf(logs[first]),
      count: next - first,
      bytes: writer.buffer.subarray(start, writer.at),
    });
  }
  return blocks;
}

export function withLogs(block: PackedBlock, logs: readonly ChainLog[]): PackedBlock {
  const writer = new LogWriter(logs);
  for (let i = 0; i < logs.length; i++) writer.log(logs[i], logs[i - 1]);
  return { ...block, count: logs.length, bytes: writer.buffer.subarray(0, writer.at) };
}

/** Each string is made from its own bytes: a slice of a longer one would pin that for as long as a handler kept it. */
export function unpackLogs({ bytes, count }: PackedBlock): ChainLog[] {
  let at = 0;
  const number = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  const hex = (size: number): string => {
    at += size;
    return `0x${bytes.toString("hex", at - size, at)}`;
  };

  const logs: ChainLog[] = [];
  for (let i = 0; i < count; i++) {
    const flags = bytes[at++];
    const transactionIndex = number();
    const logIndex = number();
    const dataSize = number();
    const address = flags & SAME_ADDRESS ? logs[i - 1].address : hex(ADDRESS);
    const transactionHash = hex(WORD);
    const topics = flags & SAME_EVENT ? [logs[i - 1].topics[0]] : [];
    while (topics.length < (flags & TOPIC_COUNT)) topics.push(hex(WORD));
    logs.push({ address, topics, data: hex(dataSize), transactionHash, transactionIndex, logIndex });
    if (flags & HAS_EXTRA) {
      const size = number();
      at += size;
      logs[i].extra = JSON.parse(bytes.toString("utf8", at - size, at));
    }
  }
  return logs;
}

/** An index alone does not tell logs apart, since some nodes repeat it. */
function identity(log: ChainLog): string {
  return [log.transactionHash, log.logIndex, log.address, log.data, ...log.topics].join();
}

/** The logs of both, once each and in order. Those of `kept` stay the same objects. */
export function mergeLogs(kept: readonly ChainLog[], added: readonly ChainLog[]): ChainLog[] {
  const byIndex = new Set(kept.map((log) => log.logIndex));
  const overlaps = added.some((log) => byIndex.has(log.logIndex));
  const present = new Set(overlaps ? kept.map(identity) : []);
  const fresh = overlaps ? added.filter((log) => !present.has(identity(log))) : added;
  return [...kept, ...fresh].sort((a, b) => a.transactionIndex - b.transactionIndex || a.logIndex - b.logIndex);
}
