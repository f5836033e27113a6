// A block as the list of what handlers can be given, in SubQuery's order and with its numbers for events.

import { type Envelope, openEnvelope } from "./envelope.js";
import { areBase64, eventListsOf, flatAttributes, loggedEvents, messageIndexOf } from "./events.js";
import type { RpcBlock, RpcBlockMeta, RpcEvent, RpcResults, RpcTxResult } from "./replies.js";
import { EVERYTHING, Selection, type Selector } from "./selection.js";

export type Head = Pick<RpcBlockMeta, "block_id" | "header">;

/** What nearly every handler reads of a result. Its log, data and events stay in the block's results. */
export interface Summary {
  code: number;
  codespace: string | undefined;
  gasWanted: string;
  gasUsed: string;
}

export interface Tx extends Summary {
  idx: number;
  raw: string;
  types: string[];
}

/** The list that an event is from. `bytes` is a transaction's `events` in base64, which SubQuery gives as bytes. */
export type Origin = "log" | "events" | "bytes" | "begin_block" | "end_block" | "finalize_block";

export interface ItemEvent {
  idx: number;
  origin: Origin;
  type: string;
  /** Keys and values in turn. */
  attributes: string[];
}

export interface Item {
  kind: Selector["kind"];
  /** Its place among all of the block's items, whatever selected it. */
  position: number;
  head: Head;
  tx: Tx | undefined;
  /** An index into `tx.types`, or -1. */
  message: number;
  event: ItemEvent | undefined;
}

interface Outcome {
  tx: Tx;
  origin: Origin;
  events: RpcEvent[];
  /** For each message, and last for none, the indexes into `events`. */
  groups: number[][];
}

export function summaryOf({ code, codespace, gas_wanted, gas_used }: RpcTxResult): Summary {
  return { code: code ?? 0, codespace, gasWanted: gas_wanted ?? "0", gasUsed: gas_used ?? "0" };
}

export function blockItem(head: Head): Item {
  return { kind: "block", position: 0, head, tx: undefined, message: -1, event: undefined };
}

export function headOf({ block_id, block }: RpcBlock): Head {
  return { block_id, header: block.header };
}

export function allItemsOf(reply: RpcBlock, results: RpcResults): Item[] {
  return itemsOf(headOf(reply), (reply.block.data.txs ?? []).map(openEnvelope), results, new Selection(EVERYTHING));
}

export function itemsOf(head: Head, envelopes: Envelope[], results: RpcResults, selection: Selection): Item[] {
  const base64 = areBase64(eventListsOf(results));
  const outcomes = (results.txs_results ?? []).flatMap((result, idx) => outcomeOf(idx, envelopes[idx], result, base64));
  const items = selection.takesBlock(Number(head.header.height)) ? [blockItem(head)] : [];
  let position = 0;
  function add(kind: Item["kind"], tx: Tx | undefined, message: number, event?: ItemEvent): void {
    items.push({ kind, position, head, tx, message, event });
  }

  // SubQuery numbers the transactions' events first, although those that begin the block are handled before them.
  let blockEventIdx = outcomes.reduce((sum, { events }) => sum + events.length, 0);
  function addBlockEvents(origin: Origin, events: RpcEvent[] | null | undefined): void {
    for (const event of events ?? []) {
      const { type } = event;
      const idx = blockEventIdx++;
      position++;
      if (!selection.takesBlockEvents || !selection.takes("event", true, undefined, type)) continue;
      add("event", undefined, -1, { idx, origin, type, attributes: flatAttributes(event, base64) });
    }
  }

  addBlockEvents("begin_block", results.begin_block_events);
  let firstIdx = 0;
  for (const { tx, origin, events, groups } of outcomes) {
    const succeeded = tx.code === 0;
    position++;
    if (selection.takes("transaction", succeeded)) add("transaction", tx, -1);
    for (let group = 0; group < groups.length; group++) {
      const messageType: string | undefined = tx.types[group];
      const message = messageType === undefined ? -1 : group;
      position++;
      if (message >= 0 && selection.takes("message", succeeded, messageType)) add("message", tx, message);
      for (const at of groups[group]) {
        const { type } = events[at];
        position++;
        if (!selection.takes("event", succeeded, messageType, type)) continue;
        add("event", tx, message, { idx: firstIdx + at, origin, type, attributes: flatAttributes(events[at], false) });
      }
    }
    firstIdx += events.length;
  }
  addBlockEvents("end_block", results.end_block_events);
  addBlockEvents("finalize_block", results.finalize_block_events);
  return items;
}

/** Nothing for bytes that the chain itself did not take for a transaction. */
function outcomeOf(idx: number, { raw, types }: Envelope, result: RpcTxResult, base64: boolean): Outcome[] {
  if (result.log === "tx parse error" || (!types && result.code && !result.events?.length)) return [];
  const tx = { idx, raw, types: types ?? [], ...summaryOf(result) };
  const messages = tx.types.length;
  const groups: number[][] = [];
  for (let group = 0; group <= messages; group++) groups.push([]);

  const logged = messages > 0 ? loggedEvents(result) : undefined;
  if (logged) {
    const events: RpcEvent[] = [];
    // Sei has logged events for messages that are not there.
    for (const [message, list] of logged.slice(0, messages).entries()) {
      for (const event of list) groups[message].push(events.push(event) - 1);
    }
    return [{ tx, origin: "log", events, groups }];
  }
  const events = result.events ?? [];
  for (let at = 0; at < events.length; at++) {
    const message = messageIndexOf(events[at], base64, messages);
    groups[message < 0 ? messages : message].push(at);
  }
  return [{ tx, origin: base64 ? "bytes" : "events", events, groups }];
}
