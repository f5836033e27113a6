import type { EvmBlock } from "../sync/block.js";
import { positionOf } from "../sync/items.js";
import type { ChainItem, ChainLog, ChainTrace, RpcTransaction } from "../sync/types.js";
import type { EarlierLog, Sources, Target } from "./sources.js";

/**
 * Goes through a block in SubQuery's order: the block, then each transaction followed by its logs and its call frames. Each of these
 * items is offered to the sources in turn, and a source created on the way is offered the item that created it.
 * With `wholeBlock` it first gets its earlier logs: see `catchUp`.
 */
export class BlockWalk {
  readonly block: EvmBlock;
  /** The item being handled is one of these three, or else the block. */
  log: ChainLog | undefined;
  trace: ChainTrace | undefined;
  transaction: RpcTransaction | undefined;
  /** Where the walk stands. It differs from the item being handled while earlier logs are caught up on. */
  #log: ChainLog | undefined;
  #trace: ChainTrace | undefined;
  #transaction: RpcTransaction | undefined;
  /** Still to be handled before the walk goes on, the next one last. */
  readonly #earlier: EarlierLog[] = [];
  /** The sources below this rank need no earlier logs. */
  #caughtUp: number;
  readonly #sources: Sources;
  #logs: readonly ChainLog[];
  #nextLog = 0;
  #traces: readonly ChainTrace[];
  #nextTrace = 0;
  /** Undefined while no transaction handler is active, since then the block's body is not needed. */
  #transactions: RpcTransaction[] | undefined;
  #nextTransaction = 0;
  #matches: Target[] = [];
  #nextMatch = 0;
  /** The sources below this rank have been offered the item. */
  #offered = 0;
  #ended = false;

  constructor(block: EvmBlock, sources: Sources) {
    this.block = block;
    this.#sources = sources;
    this.#caughtUp = sources.count;
    this.#logs = block.logs;
    this.#traces = block.traces;
    this.#fetchTransactions();
  }

  /** The next handler to call, with the item that `log` and `transaction` then show. */
  next(): Target | undefined {
    const earlier = this.#earlier.pop();
    if (earlier) {
      this.log = earlier.log;
      this.transaction = undefined;
      this.trace = undefined;
      return earlier.target;
    }
    while (this.#nextMatch >= this.#matches.length) {
      this.#ended ||= this.#offered === this.#sources.count && !this.#advance();
      if (this.#ended) return undefined;
      this.#matches = this.#match();
      this.#nextMatch = 0;
      this.#offered = this.#sources.count;
    }
    this.log = this.#log;
    this.trace = this.#trace;
    this.transaction = this.#transaction;
    return this.#matches[this.#nextMatch++];
  }

  /** Takes in what has been fetched for new sources, without moving back to what lies before the walk's place. */
  widen(): void {
    this.#fetchTransactions();
    const { logs, traces } = this.block;
    const trace = this.#trace;
    this.#traces = traces;
    this.#nextTrace = traces.findLastIndex((each) => this.#hasPassed(each)) + 1;
    if (logs === this.#logs && logs[this.#nextLog - 1] === this.#log && this.#log) return;
    this.#logs = logs;
    if (this.#log) this.#nextLog = logs.indexOf(this.#log) + 1;
    else if (trace) this.#nextLog = logs.findLastIndex((log) => log.transactionIndex <= trace.transactionIndex) + 1;
    else if (this.#transaction) this.#nextLog = logs.findLastIndex((log) => this.#precedesTransaction(log)) + 1;
  }

  /**
   * Once the logs of new sources are in, puts the earlier ones of `wholeBlock` templates next in line. Returns those
   * that the other templates pass over.
   */
  catchUp(): EarlierLog[] {
    const logs = this.#logs;
    // Work that a handler did not await can create a source after the walk has ended.
    const passed = this.#ended ? logs.length : this.#log ? this.#nextLog - 1 : this.#nextLog;
    const matches = this.#sources.matchEarlierLogs(logs, passed, this.block.height, this.#caughtUp);
    this.#caughtUp = this.#sources.count;
    // Any source gets the logs from the one that created it on, and that may itself be an earlier log.
    const sinceCreation = new Set(this.log && this.log !== this.#log ? logs.slice(logs.indexOf(this.log), passed) : []);
    const isDue = ({ template, log }: EarlierLog): boolean => template.wholeBlock ?? sinceCreation.has(log);
    for (const match of matches.filter(isDue).reverse()) this.#earlier.push(match);
    return matches.filter((match) => !isDue(match));
  }

  /** The log at the walk's place, and those after it. */
  logsFromHere(): readonly ChainLog[] {
    return this.#logs.slice(Math.max(0, this.#nextLog - 1));
  }

  #match(): Target[] {
    if (this.#log) return this.#sources.matchLog(this.#log, this.block.height, this.#offered);
    if (this.#trace) return this.#sources.matchTrace(this.#trace, this.block.height, this.#offered);
    if (this.#transaction) return this.#sources.matchTransaction(this.#transaction, this.block.height, this.#offered);
    return this.#sources.matchBlock(this.block, this.#offered);
  }

  #advance(): boolean {
    const log = this.#logs.at(this.#nextLog);
    const trace = this.#traces.at(this.#nextTrace);
    const traceIsNext = trace !== undefined && (!log || trace.transactionIndex < log.transactionIndex);
    const item = traceIsNext ? trace : log;
    const transaction = this.#transactions?.at(this.#nextTransaction);
    const transactionIsNext = transaction !== undefined && (!item || this.#nextTransaction <= this.#positionOf(item));
    this.#transaction = transactionIsNext ? transaction : undefined;
    this.#trace = traceIsNext && !transactionIsNext ? trace : undefined;
    this.#log = transactionIsNext || traceIsNext ? undefined : log;
    if (transactionIsNext) this.#nextTransaction++;
    else if (traceIsNext) this.#nextTrace++;
    else this.#nextLog++;
    this.#offered = 0;
    return transactionIsNext || item !== undefined;
  }

  /** Whether the walk stands at this frame, or past it. */
  #hasPassed(trace: ChainTrace): boolean {
    if (this.#trace) return positionOf(trace) >= positionOf(this.#trace);
    if (this.#log) return trace.transactionIndex < this.#log.transactionIndex;
    return this.#transaction ? this.#precedesTransaction(trace) : this.#ended;
  }

  #fetchTransactions(): void {
    const reader = this.#transactions ? undefined : this.#sources.transactionReader(this.block.height);
    if (reader === undefined) return;
    this.#transactions = this.block.transactions(reader);
    const item = this.#log ?? this.#trace;
    if (item) this.#nextTransaction = this.#positionOf(item) + 1;
  }

  #precedesTransaction(item: ChainItem): boolean {
    return this.#positionOf(item) < this.#nextTransaction - 1;
  }

  /** Where the item's transaction stands in the block's list. For one that is not listed, where the last before it does. */
  #positionOf({ transactionHash, transactionIndex }: ChainItem): number {
    const transactions = this.#transactions ?? [];
    if (transactions[transactionIndex]?.hash === transactionHash) return transactionIndex;
    const position = transactions.findIndex(({ hash }) => hash === transactionHash);
    if (position >= 0) return position;
    return transactions.findLastIndex((transaction) => Number(transaction.transactionIndex) <= transactionIndex);
  }
}
