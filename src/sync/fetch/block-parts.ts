import type { RequestOptions, RpcClient } from "../../rpc/types.js";
import { type AnyBlock, type Headers, headerOf, persist } from "../head/headers.js";
import type { LogFetcher } from "../logs/types.js";
import { emptyBlock, orphaned } from "../payload/log-blocks.js";
import { type LogBlock, packLogs, unpackLogs } from "../payload/log-codec.js";
import {
  BLOCK,
  HEADER,
  LOGS,
  makePart,
  type Part,
  type PartKind,
  type PartName,
  partValue,
  TIME,
} from "../payload/payload.js";
import type { BlockWants } from "../protocol.js";
import type { BlockRef, RpcTransaction } from "../types.js";
import { type ReadBlock, readFullBlock } from "./full-blocks.js";
import type { PartStore, StoredParts } from "./part-store.js";
import { hashOf, isInBlock, Receipts } from "./receipts.js";

export interface FetchedBlock {
  /** Without logs. */
  block: LogBlock;
  parts: Part[];
}

interface Download {
  ref: BlockRef;
  parts: Part[];
  /** Receipts that do not exist, as null. They are not stored, since endpoints differ on those of system logs. */
  absent: Part[];
}

export interface PartOptions {
  final: boolean;
  signal: AbortSignal;
  urgent?: boolean;
}

/** What one batch of parts may weigh, as `weigh` counts. */
export const BATCH_BYTES = 4 * 1024 * 1024;
/** What a call costs besides its answer, counted in bytes. */
const CALL_BYTES = 8 * 1024;
/** The transactions of others that are worth reading past to save one call. */
const BYTES_WORTH_A_CALL = 32 * 1024;
const TRANSACTION_BYTES = 1500;

function mean(before: number, sample: number): number {
  return before + (sample - before) / 8;
}

function idsOf(names: readonly PartName[], kind: PartKind): string[] {
  return names.filter((name) => name.kind === kind).map((name) => name.id);
}

/** Fetches the parts of blocks in the cheapest way, unless they are stored. */
export class BlockParts {
  readonly #rpc: RpcClient;
  readonly #headers: Headers;
  readonly #fetcher: LogFetcher;
  readonly #store: PartStore;
  readonly #receipts: Receipts;
  /** Running means, which begin as those of a busy chain. */
  readonly #sizes: Partial<Record<PartKind, number>> = { header: 8000, block: 200_000, logs: 200_000, receipt: 3000 };
  #transactionsPerBlock = 0;

  constructor(rpc: RpcClient, headers: Headers, fetcher: LogFetcher, store: PartStore) {
    this.#rpc = rpc;
    this.#headers = headers;
    this.#fetcher = fetcher;
    this.#store = store;
    this.#receipts = new Receipts(rpc, headers);
  }

  /** Roughly the bytes that fetching these parts of one block takes. */
  weigh(wants: readonly PartName[]): number {
    const transactions = idsOf(wants, "transaction").length;
    const others = wants.filter((want) => want.kind !== "transaction");
    const wholeBlock = CALL_BYTES + (this.#transactionsPerBlock * TRANSACTION_BYTES || this.#cost("block"));
    const forTransactions = Math.min(transactions * BYTES_WORTH_A_CALL, wholeBlock);
    return others.reduce((sum, { kind }) => sum + this.#cost(kind), forTransactions);
  }

  /** `list` is ordered by height. Each result is undefined where the chain has no block. */
  async fetch(list: readonly BlockWants[], options: PartOptions): Promise<Promise<FetchedBlock | undefined>[]> {
    if (list.length === 0) return [];
    const kinds = new Set(list.flatMap(({ wants }) => wants.map((want) => want.kind))).add("time");
    if (kinds.has("header")) kinds.add("block");
    const stored = await this.#store.open(kinds, list[0].height, list[list.length - 1].height, options.final);
    return list.map((wanted) => this.#fetchOne(wanted, stored, options));
  }

  #cost(kind: PartKind): number {
    return CALL_BYTES + (this.#sizes[kind] ?? 0);
  }

  #learnSize(kind: PartKind, bytes: number): void {
    const before = this.#sizes[kind];
    if (before !== undefined) this.#sizes[kind] = mean(before, bytes);
  }

  async #fetchOne(wanted: BlockWants, stored: StoredParts, options: PartOptions): Promise<FetchedBlock | undefined> {
    const { height } = wanted;
    const stamp = stored(wanted, TIME);
    const [hash, time] = stamp ? partValue<[string, number]>(stamp) : [wanted.hash];
    if (wanted.hash && hash !== wanted.hash) throw orphaned({ height, hash: wanted.hash });

    const found: Part[] = [];
    const missing: PartName[] = hash ? [] : [TIME];
    for (const name of wanted.wants) {
      const part = stored(wanted, name) ?? (name.kind === "header" ? stored(wanted, BLOCK) : undefined);
      if (!part) missing.push(name);
      else if (part.kind !== "time") found.push(part);
    }
    this.#store.count(missing.length === 0, options.final);
    const fresh =
      hash && missing.length === 0
        ? { ref: { height, hash }, parts: [], absent: [] }
        : await this.#download({ height, hash, wants: missing }, options);
    if (!fresh) return undefined;

    const ref: BlockRef = { time, ...fresh.ref };
    const parts = [...found, ...fresh.parts, ...fresh.absent];
    for (const part of parts) this.#learnSize(part.kind, part.bytes.length);
    const newStamp = !stamp && ref.time !== undefined ? [makePart(height, TIME, [ref.hash, ref.time])] : [];
    this.#store.keep(ref.hash, [...fresh.parts, ...newStamp], options.final);
    return { block: emptyBlock(ref), parts };
  }

  async #download({ height, hash, wants }: BlockWants, { signal, urgent }: PartOptions): Promise<Download | undefined> {
    const options = { signal, urgent };
    const wantsKind = (kind: PartKind): boolean => wants.some((want) => want.kind === kind);
    const transactionIds = idsOf(wants, "transaction");
    const needsHeader = wantsKind("time") || wantsKind("header");
    const calls = transactionIds.length + (needsHeader ? 1 : 0);
    const full =
      wantsKind("block") || (calls > 1 && calls * BYTES_WORTH_A_CALL > this.#transactionsPerBlock * TRANSACTION_BYTES);

    const read: ReadBlock = (whole, how) => this.#block(height, hash, whole, how);
    const onlyThese = wantsKind("block") || wantsKind("header") ? undefined : transactionIds;
    const block = await (full
      ? readFullBlock(this.#rpc, read, onlyThese, options)
      : needsHeader
        ? read(false, options)
        : undefined);
    const ref = block ? headerOf(block) : hash && { height, hash };
    if (!ref) return undefined;
    if (block)
      this.#transactionsPerBlock = mean(
        this.#transactionsPerBlock || block.transactions.length,
        block.transactions.length,
      );

    const receiptIds = idsOf(wants, "receipt");
    const [transactions, receipts, logs] = await Promise.all([
      this.#transactions(ref, transactionIds, full ? block : undefined, options),
      receiptIds.length > 0 ? this.#receipts.of(ref, receiptIds, options) : [],
      wantsKind("logs") ? this.#allLogs(ref, signal) : undefined,
    ]);
    const parts = [
      ...transactionIds.map((id, i) => makePart(height, { kind: "transaction", id }, transactions[i])),
      ...receiptIds.flatMap((id, i) => (receipts[i] ? makePart(height, { kind: "receipt", id }, receipts[i]) : [])),
    ];
    if (logs) parts.push(makePart(height, LOGS, logs));
    if (block && wantsKind("block")) parts.push(makePart(height, BLOCK, block));
    else if (block && wantsKind("header")) parts.push(makePart(height, HEADER, headerOnly(block)));
    const absent = receiptIds
      .filter((_, i) => receipts[i] === null)
      .map((id) => makePart(height, { kind: "receipt", id }, null));
    return { ref, parts, absent };
  }

  async #block(
    height: number,
    hash: string | undefined,
    full: boolean,
    options: RequestOptions,
  ): Promise<AnyBlock | undefined> {
    if (!hash) return this.#headers.blockAt(height, full, options);
    const recent = this.#headers.recentReply(hash);
    if (recent && (!full || recent.transactions.length === 0)) return recent;
    return this.#headers.blockOf({ height, hash }, full, options);
  }

  /** Joined by hash, since indexes can be wrong. Undefined for a transaction that the block does not list. */
  async #transactions(
    ref: BlockRef,
    hashes: string[],
    fullBlock: AnyBlock | undefined,
    options: RequestOptions,
  ): Promise<(RpcTransaction | undefined)[]> {
    if (hashes.length === 0) return [];
    if (!fullBlock) {
      const once = { ...options, height: ref.height, attempts: 3 };
      const singles = await Promise.all(
        hashes.map((hash) =>
          this.#rpc.request<RpcTransaction>("eth_getTransactionByHash", [hash], once).catch(() => undefined),
        ),
      );
      if (singles.every((transaction) => isInBlock(transaction, ref))) return singles;
    }
    const read: ReadBlock = (whole, how) => this.#headers.blockOf(ref, whole, how);
    const block = fullBlock ?? (await readFullBlock(this.#rpc, read, hashes, options));
    const byHash = new Map(
      ((block?.transactions ?? []) as RpcTransaction[]).map((each) => [each.hash.toLowerCase(), each]),
    );
    return hashes.map((hash) => byHash.get(hash));
  }

  async #allLogs(ref: BlockRef, signal: AbortSignal): Promise<unknown[]> {
    const logs = await persist(() => this.#fetcher.fetchBlock({ topics: [] }, ref, signal), signal);
    if (!logs) throw orphaned(ref);
    return packLogs(logs).flatMap(unpackLogs);
  }
}

function headerOnly(block: AnyBlock): AnyBlock {
  return { ...block, transactions: block.transactions.map(hashOf) };
}
