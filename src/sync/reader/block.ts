import { ChainloomError } from "../../common/errors.js";
import { mergeLogs, orphaned } from "../payload/log-blocks.js";
import { type LogBlock, unpackLogs } from "../payload/log-codec.js";
import {
  BLOCK,
  HEADER,
  LOGS,
  type Part,
  type PartKind,
  type PartName,
  partKey,
  partValue,
  TIME,
} from "../payload/payload.js";
import { type BlockContents, isZeroHash } from "../plan/sources.js";
import type { ChainBlock, ChainLog, RpcBlock, RpcReceipt, RpcTransaction } from "../types.js";

/** The segment that a block belongs to. */
export interface BlockHost {
  readonly final: boolean;
  comingAbove(height: number): Iterable<SegmentBlock>;
  /** Whether `comingAbove` has given, or would give, that segment's blocks. */
  leadsTo(host: BlockHost): boolean;
  noteRead(block: SegmentBlock, kind: PartKind, handlerKey: number): void;
  /** Both leave the part in the block, or throw. */
  fetchNow(block: SegmentBlock, name: PartName, handlerKey: number): void;
  fetch(block: SegmentBlock, name: PartName, handlerKey: number): Promise<void>;
}

/** Decodes each thing when it is first read. */
export class SegmentBlock implements ChainBlock, BlockContents {
  readonly height: number;
  readonly hash: string;
  readonly host: BlockHost;
  knownTime: number | undefined;
  readonly #packed: LogBlock;
  #merged: ChainLog[] | undefined;
  #logs: ChainLog[] | undefined;
  #parts: Map<string, { part: Part; value?: unknown }> | undefined;
  #transactionsByHash: Map<string, RpcTransaction> | undefined;

  constructor(packed: LogBlock, host: BlockHost) {
    this.height = packed.height;
    this.hash = packed.hash;
    this.knownTime = packed.time;
    this.host = host;
    this.#packed = packed;
  }

  get logs(): readonly ChainLog[] {
    this.#logs ??= this.#merged ?? unpackLogs(this.#packed);
    return this.#logs;
  }

  /** Without decoding them. */
  get logCount(): number {
    return this.#merged?.length ?? this.#packed.count;
  }

  time(handlerKey: number): number {
    this.#need(TIME, handlerKey);
    return this.knownTime as number;
  }

  header(handlerKey: number): RpcBlock<unknown> {
    this.#need(HEADER, handlerKey);
    return this.#value(this.#holds(HEADER) ? HEADER : BLOCK);
  }

  transactions(handlerKey: number): RpcTransaction[] {
    this.#need(BLOCK, handlerKey);
    return this.knownTransactions() ?? [];
  }

  transaction(anyCaseHash: string, handlerKey: number): RpcTransaction | undefined {
    const hash = anyCaseHash.toLowerCase();
    if (isZeroHash(hash)) return undefined;
    const name: PartName = { kind: "transaction", id: hash };
    this.#need(name, handlerKey);
    if (this.#holds(name)) return this.#value<RpcTransaction | null>(name) ?? undefined;
    this.#transactionsByHash ??= new Map(this.knownTransactions()?.map((each) => [each.hash.toLowerCase(), each]));
    return this.#transactionsByHash.get(hash);
  }

  allLogs(handlerKey: number): readonly ChainLog[] {
    this.#need(LOGS, handlerKey);
    return this.#value(LOGS);
  }

  async receipt(hash: string, handlerKey: number): Promise<RpcReceipt> {
    const name: PartName = { kind: "receipt", id: hash.toLowerCase() };
    if (!this.has(name)) await this.host.fetch(this, name, handlerKey);
    this.host.noteRead(this, name.kind, handlerKey);
    const receipt = this.#value<RpcReceipt | null>(name);
    if (receipt) return receipt;
    throw new ChainloomError(
      "no-receipt",
      `Transaction ${hash} has no receipt in block ${this.height}: it is a system log's, or it ran in another block. ` +
        "Catch this error in the handler to go on without one.",
    );
  }

  knownTransactions(): RpcTransaction[] | undefined {
    return this.#holds(BLOCK) ? this.#value<RpcBlock<RpcTransaction>>(BLOCK).transactions : undefined;
  }

  has(name: PartName): boolean {
    if (name.kind === "time") return this.knownTime !== undefined;
    return this.#holds(name) || ((name.kind === "header" || name.kind === "transaction") && this.#holds(BLOCK));
  }

  /** Takes the time and the logs of another copy of this block. */
  absorb(other: LogBlock): void {
    if (other.hash !== this.hash) throw orphaned(this);
    this.knownTime ??= other.time;
    if (other.count > 0) this.#logs = this.#merged = mergeLogs(this.logs, unpackLogs(other));
  }

  /**
   * Forgets what has been decoded. The block is an old object by now, so even as garbage it would keep those young
   * ones alive until they were old too, and costly to collect.
   */
  release(): void {
    this.#logs = this.#transactionsByHash = undefined;
    for (const held of this.#parts?.values() ?? []) held.value = undefined;
  }

  addPart(part: Part): void {
    this.#parts ??= new Map();
    if (!this.#holds(part)) this.#parts.set(partKey(part), { part });
  }

  #need(name: PartName, handlerKey: number): void {
    if (!this.has(name)) this.host.fetchNow(this, name, handlerKey);
    this.host.noteRead(this, name.kind, handlerKey);
  }

  #holds(name: PartName): boolean {
    return this.#parts?.has(partKey(name)) ?? false;
  }

  #value<Value>(name: PartName): Value {
    const held = this.#parts?.get(partKey(name));
    if (!held) throw orphaned(this);
    held.value ??= partValue(held.part);
    return held.value as Value;
  }
}
