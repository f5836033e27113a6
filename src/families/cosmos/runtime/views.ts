// The handlers' arguments for one block. What a packed block does not hold is behind a getter that reads a part.

import type { BlockAccess } from "../../../chain/blocks.js";
import { areBase64, eventListsOf, flatAttributes, loggedEvents } from "../blocks/events.js";
import { allItemsOf, type Head, type Item, type ItemEvent, type Summary, summaryOf, type Tx } from "../blocks/items.js";
import { BLOCK_PART, RESULTS_PART } from "../blocks/model.js";
import type { RpcBlock, RpcResults, RpcTxResult } from "../blocks/replies.js";
import type { CosmosBlock, CosmosEvent, CosmosMessage, CosmosTransaction, Log, TxData } from "./arguments.js";
import type { Decoder } from "./decoder.js";
import { blockIdOf, bytesEventOf, bytesOf, commitOf, eventOf, headerOf, textEventOf, txHashOf } from "./formats.js";
import { lazyFields } from "./lazy-fields.js";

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

const makeBody = lazyFields<CosmosBlock["block"], BlockView>({
  lastCommit: (view) => commitOf(view.reply().block.last_commit),
  txs: (view) => (view.reply().block.data.txs ?? []).map((raw) => bytesOf(raw, "base64")),
  evidence: (view) => view.reply().block.evidence?.evidence ?? [],
});

const makeBlock = lazyFields<CosmosBlock, BlockView>({
  txs: (view) => (view.results().txs_results ?? []).map((result, idx) => txDataOf(view, idx, summaryOf(result))),
  transactions: (view) => view.every("transaction").map((item) => view.transaction(item)),
  messages: (view) => view.every("message").map((item) => view.message(item)),
  events: (view) => inListOrder(view.every("event")).map((item) => view.event(item)),
});

const makeTransaction = lazyFields<CosmosTransaction, [Decoder, raw: string]>({
  hash: ([, raw]) => txHashOf(raw),
  decodedTx: ([decoder, raw]) => decoder.transaction(bytesOf(raw, "base64")),
});

const makeTxData = lazyFields<TxData, [BlockView, idx: number]>({
  log: ([view, idx]) => view.result(idx).log,
  data([view, idx]) {
    const { data } = view.result(idx);
    return typeof data === "string" ? bytesOf(data, "base64") : undefined;
  },
  events([view, idx]) {
    const format = areBase64(eventListsOf(view.results())) ? bytesEventOf : eventOf<string>;
    return (view.result(idx).events ?? []).map((event) => format(event.type, flatAttributes(event, false)));
  },
});

const makeMsg = lazyFields<CosmosMessage["msg"], [Decoder, CosmosTransaction, idx: number]>({
  decodedMsg: ([decoder, { decodedTx }, idx], { typeUrl }) => decoder.message(typeUrl, decodedTx.body.messages[idx]),
});

const makeLog = lazyFields<Log, [BlockView, tx: number]>({
  events: ([view, tx], { msg_index }) =>
    (loggedEvents(view.result(tx))?.[msg_index] ?? []).map((event) => textEventOf(event, false)),
});

function txDataOf(view: BlockView, idx: number, { code, codespace, gasWanted, gasUsed }: Summary): TxData {
  const data = makeTxData({ code, codespace }, [view, idx]);
  data.gasWanted = BigInt(gasWanted);
  data.gasUsed = BigInt(gasUsed);
  return data;
}

/** Leaves out the lists, which lead back to the block. */
function toJSON(this: CosmosBlock): object {
  return { blockId: this.blockId, block: this.block, header: this.header, txs: this.txs };
}

/** `block.events` has a transaction's events as the node lists them, with the fee first. */
function inListOrder(events: Item[]): Item[] {
  const rank = ({ event }: Item): number => (event?.origin === "begin_block" ? -1 : (event?.idx ?? 0));
  return events.sort((a, b) => rank(a) - rank(b));
}

export class BlockView {
  readonly block: CosmosBlock;
  readonly #access: BlockAccess;
  readonly #context: ViewContext;
  readonly #txs: TxView[] = [];
  readonly #events = new Map<number, CosmosEvent>();
  #all: Item[] | undefined;

  constructor(access: BlockAccess, head: Head, context: ViewContext) {
    this.#access = access;
    this.#context = context;
    const header = headerOf(head.header);
    const block = makeBody({ id: head.block_id.hash.toUpperCase(), header }, this);
    this.block = Object.assign(makeBlock({ blockId: blockIdOf(head.block_id), block, header }, this), { toJSON });
  }

  argument(item: Item): object {
    if (item.kind === "event") return this.event(item);
    if (item.kind === "message") return this.message(item);
    return item.kind === "block" ? this.block : this.transaction(item);
  }

  transaction(item: Item): CosmosTransaction {
    return this.#txOf(item).transaction;
  }

  message(item: Item): CosmosMessage {
    const { transaction: tx, messages } = this.#txOf(item);
    const idx = item.message;
    const typeUrl = (item.tx as Tx).types[idx];
    messages[idx] ??= { idx, tx, block: this.block, msg: makeMsg({ typeUrl }, [this.#context.decoder, tx, idx]) };
    return messages[idx];
  }

  event(item: Item): CosmosEvent {
    const { idx, origin, type, attributes } = item.event as ItemEvent;
    let made = this.#events.get(idx);
    if (made) return made;
    const { block } = this;
    const event = origin === "bytes" ? bytesEventOf(type, attributes) : eventOf(type, attributes);
    if (item.tx) {
      const { transaction: tx, logs } = this.#txOf(item);
      const msg = item.message < 0 ? undefined : this.message(item);
      if (origin === "log") logs[item.message] ??= makeLog({ msg_index: item.message, log: "" }, [this, tx.idx]);
      const log = origin === "log" ? logs[item.message] : { events: [], log: "", msg_index: -1 };
      made = { idx, block, tx, msg, event, log, kind: msg ? "message" : "transaction" } as CosmosEvent;
    } else {
      made = { idx, event, block, msg: null, tx: null, log: null, kind: origin } as unknown as CosmosEvent;
    }
    this.#events.set(idx, made);
    return made;
  }

  /** Whether or not a filter selects them. */
  every(kind: Item["kind"]): Item[] {
    this.#all ??= allItemsOf(this.reply(), this.results());
    return this.#all.filter((item) => item.kind === kind);
  }

  reply(): RpcBlock {
    return this.#access.partNow(BLOCK_PART, this.#context.handlerKey).json();
  }

  results(): RpcResults {
    return this.#access.partNow(RESULTS_PART, this.#context.handlerKey).json();
  }

  result(idx: number): RpcTxResult {
    return this.results().txs_results?.[idx] ?? {};
  }

  #txOf(item: Item): TxView {
    const tx = item.tx as Tx;
    const { idx, raw } = tx;
    this.#txs[idx] ??= {
      transaction: makeTransaction({ idx, block: this.block, tx: txDataOf(this, idx, tx) }, [
        this.#context.decoder,
        raw,
      ]),
      messages: [],
      logs: [],
    };
    return this.#txs[idx];
  }
}
