import type { BlockContents } from "../../../chain/blocks.js";
import type { DataModel, SourceHandler } from "../../../chain/model.js";
import { TIME } from "../../../sync/payload/payload.js";
import {
  namedValues,
  recipientOf,
  SELECTOR_END,
  topicsFit,
  traceFits,
  transactionFits,
  usesSourceAddress,
} from "../manifest/matching.js";
import type { EvmSource } from "../manifest/types.js";
import { BLOCK, HEADER, isZeroHash } from "./block.js";
import { HEADER_GROUP, isTransactionGroup, TRANSACTION_GROUPS } from "./field-groups.js";
import {
  combineFilters,
  type EvmFilter,
  filtersOf,
  itemSelectorOf,
  keysOf,
  subtractFilter,
  uniteFilters,
  withKeys,
} from "./filters.js";
import { firstLog, isTrace, logsOf, mergeItems, packItems, positionOf, tracesOf, unpackItems } from "./items.js";
import { addressAt, addressOf, WORD_PLACES, wordAt } from "./log-words.js";
import { topFrameQueryOf } from "./trace-queries.js";
import type { ChainItem, RpcBlock, RpcTransaction } from "./types.js";

const ADDRESS_DIGITS = 40;

/** The hashes of the transactions in a block that a handler is given, or whose logs or frames it is. */
function transactionsOf({ handler, takesKey }: SourceHandler<EvmSource>, block: BlockContents<ChainItem>): string[] {
  if (handler.kind === "log") {
    const logs = logsOf(block.items).filter((log) => topicsFit(handler.topics, log.topics) && takesKey(log.address));
    return logs.map((log) => log.transactionHash);
  }
  if (handler.kind === "trace") {
    const { sourceIs } = handler.filter;
    return tracesOf(block.items)
      .filter((trace) => traceFits(handler, trace) && (!sourceIs || takesKey(trace[sourceIs] ?? undefined)))
      .map((trace) => trace.transactionHash);
  }
  const isGiven = (transaction: RpcTransaction): boolean =>
    handler.kind === "block" ||
    ((!usesSourceAddress(handler) || takesKey(recipientOf(transaction) ?? undefined)) &&
      transactionFits(handler, transaction));
  const transactions = block.held(BLOCK)?.json<RpcBlock<RpcTransaction>>().transactions ?? [];
  return transactions.filter(isGiven).map((transaction) => transaction.hash.toLowerCase());
}

export const model: DataModel<EvmSource, EvmFilter, ChainItem> = {
  filtersOf,
  unite: uniteFilters,
  subtract: subtractFilter,
  heightsOf(handler) {
    if (handler.kind === "log" || handler.kind === "trace") return undefined;
    if (handler.kind === "transaction") return { step: 1, part: BLOCK.kind };
    // A cron handler looks at the time of each block, and is given few of them.
    return { step: handler.modulo || 1, part: handler.cron ? TIME.kind : HEADER.kind };
  },
  locatorOf(handler, source) {
    const query = handler.kind === "transaction" ? topFrameQueryOf(handler, source) : undefined;
    return query && { traces: [query] };
  },
  unpack: unpackItems,
  matches: (handler, item) =>
    isTrace(item)
      ? handler.kind === "trace" && traceFits(handler, item)
      : handler.kind === "log" && topicsFit(handler.topics, item.topics),
  partsRead(reader, kind, block) {
    const handlerKind = reader.handler.kind;
    // Its transactions are read in any block that the segment has, to find out whether one matches.
    if (handlerKind === "transaction" && kind === BLOCK.kind) return [BLOCK];
    const perTransaction = kind === "transaction" || kind === "receipt" || isTransactionGroup(kind);
    if (!perTransaction && (handlerKind === "log" || handlerKind === "block")) return undefined;
    const hashes = transactionsOf(reader, block).filter((hash) => !isZeroHash(hash));
    if (perTransaction) return [...new Set(hashes)].map((id) => ({ kind, id }));
    return hashes.length > 0 ? [{ kind, id: "" }] : [];
  },
  widerKinds: Object.fromEntries(
    [HEADER.kind, "transaction", HEADER_GROUP.kind, ...Object.keys(TRANSACTION_GROUPS)].map((kind) => [
      kind,
      BLOCK.kind,
    ]),
  ),
  items: {
    pack: packItems,
    selectorOf: itemSelectorOf,
    merge: mergeItems,
    positionOf,
    combine: combineFilters,
    first: firstLog,
  },
  keys: {
    ofSource: (source) => namedValues(source.address),
    ofItem: addressOf,
    ofFilter: keysOf,
    withKeys,
    at: addressAt,
    places: WORD_PLACES,
  },
  values: {
    eventOf(item) {
      if (!isTrace(item)) return item.topics[0] ?? "";
      return item.type === "create" ? item.type : item.input.slice(0, SELECTOR_END);
    },
    // Each word as it stands in a call's data, and then each as the address that is called.
    at(log, place) {
      const word = wordAt(log, place % WORD_PLACES);
      return place < WORD_PLACES ? word : word && `"0x${word.slice(-ADDRESS_DIGITS)}"`;
    },
    places: 2 * WORD_PLACES,
  },
};
