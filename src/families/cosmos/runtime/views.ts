// The handlers' arguments for one block. What a packed block does not hold is behind a getter that reads a part.

import type { BlockAccess } from "../../../chain/blocks.js";
import { areBase64, eventListsOf, flatAttributes, loggedEvents } from "../blocks/events.js";
import { allItemsOf, type Head, type Item, type ItemEvent, type Summary, summaryOf, type Tx } from "../blocks/items.js";
import { BLOCK_PART, RESULTS_PART } from "../blocks/model.js";
import type { RpcBlock, RpcResults, RpcTxResult } from "../blocks/replies.js";
import type { CosmosBlock, CosmosEvent, CosmosMessage, CosmosTransaction, Log, TxData } from "./arguments.js";
import type { Decoder } from "./decoder.js";
import { blockIdOf, bytesEventOf, bytesOf, commitOf, eventOf, headerOf, textEventOf, txHashOf } from "./formats.js";

export interface ViewContext {
  decoder: Decoder;
  /** The handler being run, for which a part that it reads is fetched ahead from then on. */
  handlerKey: number;
}

interface TxView {
  transaction: CosmosTransaction;
  messages: CosmosMessage[];
  logs: Log[];
}

/** Gives the same object as SubQuery does, whose getters show in `Object.keys` and in copies. */
function withGetters<Value extends object>(
  fields: Partial<Value>,
  getters: { [Key in keyof Value]?: () => Value[Key] },
): Value {
  for (const key in getters) {
    let read: (() => unknown) | undefined = getters[key];
    let value: unknown;
    Object.defineProperty(fields, key, {
      enumerable: true,
      configurable: true,
      get() {
        if (read) [value, read] = [read(), undefined];
        return value;
      },
      set(given) {
        [value, read] = [given, undefined];
      },
    });
  }
  return fields as Value;
}

export class BlockView {
  readonly block: CosmosBlock;
  readonly #access: BlockAccess;
  readonly #context: ViewContext;
  readonly #txs: TxView[] = [];
  readonly #events = new Map<number, CosmosEvent>();
  #all: Item[] | undefined;
  #base64: boolean | undefined;

  constructor(access: BlockAccess, head: Head, context: ViewContext) {
    this.#access = access;
    this.#context = context;
    const header = headerOf(head.header);
    const block = withGetters<CosmosBlock["block"]>(
      { id: head.block_id.hash.toUpperCase(), header },
      {
        lastCommit: () => commitOf(this.#reply().block.last_commit),
        txs: () => (this.#reply().block.data.txs ?? []).map((raw) => bytesOf(raw, "base64")),
        evidence: () => this.#reply().block.evidence?.evidence ?? [],
      },
    );
    this.block = withGetters<CosmosBlock>(
      { blockId: blockIdOf(head.block_id), block, header },
      {
        txs: () => (this.#results().txs_results ?? []).map((result, idx) => this.#txData(idx, summaryOf(result))),
        transactions: () => this.#every("transaction").map((item) => this.#txOf(item).transaction),
        messages: () => this.#every("message").map((item) => this.message(item)),
        events: () => inListOrder(this.#every("event")).map((item) => this.#event(item)),
      },
    );
    // The lists lead back to the block.
    Object.assign(this.block, { toJSON: () => ({ blockId: this.block.blockId, block, header, txs: this.block.txs }) });
  }

  argument(item: Item): object {
    if (item.kind === "event") return this.#event(item);
    if (item.kind === "message") return this.message(item);
    return item.kind === "block" ? this.block : this.#txOf(item).transaction;
  }

  message(item: Item): CosmosMessage {
    const { transaction, messages } = this.#txOf(item);
    const idx = item.message;
    const typeUrl = (item.tx as Tx).types[idx];
    messages[idx] ??= {
      idx,
      tx: transaction,
      block: this.block,
      msg: withGetters<CosmosMessage["msg"]>(
        { typeUrl },
        { decodedMsg: () => this.#context.decoder.message(typeUrl, transaction.decodedTx.body.messages[idx]) },
      ),
    };
    return messages[idx];
  }

  #event(item: Item): CosmosEvent {
    const { idx, origin, type, attributes } = item.event as ItemEvent;
    let made = this.#events.get(idx);
    if (made) return made;
    const { block } = this;
    const event = origin === "bytes" ? bytesEventOf(type, attributes) : eventOf(type, attributes);
    if (item.tx) {
      const msg = item.message < 0 ? undefined : this.message(item);
      const log = origin === "log" ? this.#log(item) : { events: [], log: "", msg_index: -1 };
      const { transaction: tx } = this.#txOf(item);
      made = { idx, block, tx, msg, event, log, kind: msg ? "message" : "transaction" } as CosmosEvent;
    } else {
      made = { idx, event, block, msg: null, tx: null, log: null, kind: origin } as unknown as CosmosEvent;
    }
    this.#events.set(idx, made);
    return made;
  }

  #log(item: Item): Log {
    const { logs, transaction } = this.#txOf(item);
    const events = (): Log["events"] =>
      (loggedEvents(this.#result(transaction.idx))?.[item.message] ?? []).map((event) => textEventOf(event, false));
    logs[item.message] ??= withGetters<Log>({ msg_index: item.message, log: "" }, { events });
    return logs[item.message];
  }

  #txOf(item: Item): TxView {
    const tx = item.tx as Tx;
    this.#txs[tx.idx] ??= {
      transaction: withGetters<CosmosTransaction>(
        { idx: tx.idx, block: this.block, tx: this.#txData(tx.idx, tx) },
        { hash: () => txHashOf(tx.raw), decodedTx: () => this.#context.decoder.transaction(bytesOf(tx.raw, "base64")) },
      ),
      messages: [],
      logs: [],
    };
    return this.#txs[tx.idx];
  }

  #txData(idx: number, { code, codespace, gasWanted, gasUsed }: Summary): TxData {
    const data = withGetters<TxData>(
      { code, codespace },
      {
        log: () => this.#result(idx).log,
        data: () => {
          const text = this.#result(idx).data;
          return typeof text === "string" ? bytesOf(text, "base64") : undefined;
        },
        events: () => {
          this.#base64 ??= areBase64(eventListsOf(this.#results()));
          const format = this.#base64 ? bytesEventOf : eventOf<string>;
          return (this.#result(idx).events ?? []).map((event) => format(event.type, flatAttributes(event, false)));
        },
      },
    );
    data.gasWanted = BigInt(gasWanted);
    data.gasUsed = BigInt(gasUsed);
    return data;
  }

  #every(kind: Item["kind"]): Item[] {
    this.#all ??= allItemsOf(this.#reply(), this.#results());
    return this.#all.filter((item) => item.kind === kind);
  }

  #reply(): RpcBlock {
    return this.#access.partNow(BLOCK_PART, this.#context.handlerKey).json();
  }

  #results(): RpcResults {
    return this.#access.partNow(RESULTS_PART, this.#context.handlerKey).json();
  }

  #result(idx: number): RpcTxResult {
    return this.#results().txs_results?.[idx] ?? {};
  }
}

/** `block.events` has a transaction's events as the node lists them, with the fee first. */
function inListOrder(events: Item[]): Item[] {
  const rank = ({ event }: Item): number => (event?.origin === "begin_block" ? -1 : (event?.idx ?? 0));
  return events.sort((a, b) => rank(a) - rank(b));
}
