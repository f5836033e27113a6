// Every handler of every source, by what it listens for. A template may have thousands of children, so a handler whose
// filter names an attribute or a value is found by that, and not by trying each.

import type { BlockAccess } from "../../../chain/blocks.js";
import { addTo } from "../../../common/lists.js";
import type { BoundHandler } from "../../../mapping/handlers.js";
import type { Item } from "../blocks/items.js";
import { messageTypeOf } from "../blocks/model.js";
import type { CosmosHandler, MessageFilter, SourceArgs } from "../manifest/types.js";
import type { Decoded } from "./arguments.js";

export interface Listener {
  /** Handlers of one item are called in this order. */
  rank: number;
  handler: BoundHandler<CosmosHandler>;
  startBlock: number;
  endBlock: number;
  message: MessageFilter | undefined;
  values: [path: string[], value: string][];
  attributes: [key: string, value: string][];
}

/** Gives an item's message, or undefined if it does not decode. */
export type Decode = (item: Item) => Decoded;

interface Index {
  /** The texts that an item has at the place by which these listeners are found. */
  textsOf(item: Item, decode: Decode): (string | undefined)[];
  byText: Map<string, Listener[]>;
}

interface Group {
  others: Listener[];
  indexes: Map<string, Index>;
}

const EXECUTE = "/cosmwasm.wasm.v1.MsgExecuteContract";
const ANY_TYPE = undefined;

export class Listeners {
  readonly #groups: Record<Item["kind"], Map<string | undefined, Group>> = {
    block: new Map(),
    transaction: new Map(),
    message: new Map(),
    event: new Map(),
  };
  #count = 0;

  add(
    handlers: BoundHandler<CosmosHandler>[],
    startBlock: number,
    endBlock = Number.POSITIVE_INFINITY,
    args: SourceArgs = {},
  ): void {
    for (const handler of handlers) {
      const { spec } = handler;
      const message = spec.kind === "message" || spec.kind === "event" ? spec.message : undefined;
      const values = Object.entries({ ...message?.values, ...(message && args.values) });
      const listener: Listener = {
        rank: this.#count++,
        handler,
        startBlock,
        endBlock,
        message,
        values: values.map(([path, value]) => [path.split("."), value]),
        attributes: spec.kind === "event" ? Object.entries({ ...spec.attributes, ...args.attributes }) : [],
      };
      const groups = this.#groups[spec.kind];
      const type = spec.kind === "event" ? spec.type : message?.type;
      const group = groups.get(type) ?? { others: [], indexes: new Map() };
      groups.set(type, group);
      addToGroup(group, listener, args);
    }
  }

  /** Those that may take the item, in order. The list must not be changed. */
  candidates(item: Item, decode: Decode): readonly Listener[] {
    const groups = this.#groups[item.kind];
    const type = item.kind === "event" ? item.event?.type : messageTypeOf(item);
    const lists: Listener[][] = [];
    for (const group of [groups.get(ANY_TYPE), type === ANY_TYPE ? undefined : groups.get(type)]) {
      if (!group) continue;
      if (group.others.length > 0) lists.push(group.others);
      for (const { textsOf, byText } of group.indexes.values()) {
        for (const text of new Set(textsOf(item, decode))) {
          const found = text !== undefined && byText.get(text);
          if (found) lists.push(found);
        }
      }
    }
    return lists.length === 1 ? lists[0] : lists.flat().sort((a, b) => a.rank - b.rank);
  }
}

function addToGroup(
  { others, indexes }: Group,
  listener: Listener,
  { attributes = {}, values = {} }: SourceArgs,
): void {
  function index(name: string, text: string, textsOf: Index["textsOf"]): void {
    const found = indexes.get(name) ?? { textsOf, byText: new Map() };
    indexes.set(name, found);
    addTo(found.byText, text, listener);
  }
  const [key] = listener.attributes.length > 0 ? Object.keys(attributes) : [];
  const [path] = Object.keys(values);
  const type = listener.message?.type;
  if (key !== undefined) index(`attribute ${key}`, attributes[key], (item) => attributeValues(item, key));
  else if (path !== undefined && type) {
    const steps = path.split(".");
    index(`${type} ${path}`, values[path], (item, decode) =>
      messageTypeOf(item) === type ? [textAt(decode(item), steps)] : [],
    );
  } else others.push(listener);
}

function attributeValues({ event }: Item, key: string): string[] {
  const values: string[] = [];
  // As in SubQuery, a filter never matches attributes that the handler would get as bytes.
  const flat = event && event.origin !== "bytes" ? event.attributes : [];
  for (let at = 0; at < flat.length; at += 2) if (flat[at] === key) values.push(flat[at + 1]);
  return values;
}

function textAt(message: Decoded, path: string[]): string | undefined {
  const value = path.reduce((inner, step) => inner?.[step], message);
  const isScalar = value !== undefined && value !== null && (typeof value !== "object" || value.__isLong__ === true);
  return isScalar ? String(value) : undefined;
}

/** Whether one of an item's candidates takes it. A cron filter moves on when it does. */
export function takes(listener: Listener, item: Item, block: BlockAccess, decode: Decode): boolean {
  const { handler, message, values, attributes } = listener;
  const { spec, cron } = handler;
  if (block.height < listener.startBlock || block.height > listener.endBlock) return false;
  if (spec.kind === "block") return block.height % (spec.modulo ?? 1) === 0 && (!cron || cron.fires(block));
  const succeeded = !item.tx?.code;
  if (spec.kind === "transaction") return succeeded || spec.includeFailedTx === true;
  if (!attributes.every(([key, value]) => attributeValues(item, key).includes(value))) return false;
  if (!message) return true;
  if (messageTypeOf(item) !== message.type || !(succeeded || message.includeFailedTx)) return false;
  if (!values.every(([path, value]) => textAt(decode(item), path) === value)) return false;
  if (message.contractCall === undefined || message.type !== EXECUTE) return true;
  const call = decode(item)?.msg;
  return (
    call === message.contractCall ||
    (typeof call === "object" && call !== null && Object.hasOwn(call, message.contractCall))
  );
}
