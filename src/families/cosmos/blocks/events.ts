// Events as nodes of any version word them. A reply is judged by its shape, since forks mix the versions' habits.

import type { RpcEvent, RpcResults, RpcTxResult } from "./replies.js";

const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;
const PRINTABLE = /^[ -~]+$/;
const KEYS_JUDGED = 16;

function fromBase64(text: string): string {
  return Buffer.from(text, "base64").toString();
}

/** The lists of events in a block's results. */
export function eventListsOf(results: RpcResults): (RpcEvent[] | null | undefined)[] {
  const ofTransactions = (results.txs_results ?? []).map(({ events }) => events);
  return [results.begin_block_events, results.finalize_block_events, results.end_block_events, ...ofTransactions];
}

/** Whether attributes are in base64, as up to Tendermint 0.34. A key such as "mode" is base64 too, but of no text. */
export function areBase64(lists: (RpcEvent[] | null | undefined)[]): boolean {
  let [keys, printable] = [0, 0];
  for (const events of lists) {
    for (const { attributes } of events ?? []) {
      for (const { key } of attributes ?? []) {
        if (!key) continue;
        if (!BASE64.test(key)) return false;
        if (PRINTABLE.test(atob(key))) printable++;
        if (++keys === KEYS_JUDGED) return 2 * printable > keys;
      }
    }
  }
  return 2 * printable > keys;
}

/** Keys and values in turn. */
export function flatAttributes({ attributes }: RpcEvent, decodes: boolean): string[] {
  const flat: string[] = [];
  for (const { key, value } of attributes ?? []) flat.push(key ?? "", value ?? "");
  return decodes ? flat.map(fromBase64) : flat;
}

/** The events of each message, from a transaction's `log`. Undefined if that is empty or prose. */
export function loggedEvents({ log }: RpcTxResult): RpcEvent[][] | undefined {
  if (!log?.startsWith("[")) return undefined;
  try {
    const lists = (JSON.parse(log) as { events: RpcEvent[] }[]).map(({ events }) => events);
    return lists.length > 0 && lists.every((events) => events.every(isLogged)) ? lists : undefined;
  } catch {
    return undefined;
  }
}

function isLogged({ type, attributes }: RpcEvent): boolean {
  return Boolean(type) && Array.isArray(attributes) && attributes.every(({ key }) => key);
}

const MESSAGE_KEY = { text: "msg_index", base64: btoa("msg_index") };

/** The message that an event of a transaction's `events` names, or -1. */
export function messageIndexOf({ attributes }: RpcEvent, base64: boolean, messages: number): number {
  const wanted = base64 ? MESSAGE_KEY.base64 : MESSAGE_KEY.text;
  const value = attributes?.find(({ key }) => key === wanted)?.value;
  const index = value ? Number.parseInt(base64 ? fromBase64(value) : value, 10) : -1;
  return index >= 0 && index < messages ? index : -1;
}
