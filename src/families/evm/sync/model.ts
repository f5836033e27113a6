import type { BlockContents } from "../../../chain/blocks.js";
import type { DataModel, SourceHandler } from "../../../chain/model.js";
import { TIME } from "../../../sync/payload/payload.js";
import { namedValues, recipientOf, topicsFit, transactionFits, usesSourceAddress } from "../manifest/matching.js";
import type { EvmSource } from "../manifest/types.js";
import type { LogQuery } from "../sources/logs/types.js";
import { BLOCK, HEADER, isZeroHash } from "./block.js";
import { mergeLogs, unpackLogs, withLogs } from "./log-codec.js";
import { addressAt, WORD_PLACES, wordAt } from "./log-words.js";
import { queriesOf, selectorOf, shareRequests, subtract, unite, withAddresses } from "./queries.js";
import type { ChainLog, RpcBlock, RpcTransaction } from "./types.js";

const ADDRESS_DIGITS = 40;

/** The hashes of the transactions in a block that a handler is given, or whose logs it is. */
function transactionsOf({ handler, takesKey }: SourceHandler<EvmSource>, block: BlockContents<ChainLog>): string[] {
  if (handler.kind === "log") {
    const logs = block.items.filter((log) => topicsFit(handler.topics, log.topics) && takesKey(log.address));
    return logs.map((log) => log.transactionHash);
  }
  const isGiven = (transaction: RpcTransaction): boolean =>
    handler.kind === "block" ||
    ((!usesSourceAddress(handler) || takesKey(recipientOf(transaction) ?? undefined)) &&
      transactionFits(handler, transaction));
  const transactions = block.held(BLOCK)?.json<RpcBlock<RpcTransaction>>().transactions ?? [];
  return transactions.filter(isGiven).map((transaction) => transaction.hash.toLowerCase());
}

export const model: DataModel<EvmSource, LogQuery, ChainLog> = {
  filtersOf: queriesOf,
  unite,
  subtract,
  heightsOf(handler) {
    if (handler.kind === "log") return undefined;
    if (handler.kind === "transaction") return { step: 1, part: BLOCK.kind };
    // A cron handler looks at the time of each block, and is given few of them.
    return { step: handler.modulo || 1, part: handler.cron ? TIME.kind : HEADER.kind };
  },
  unpack: unpackLogs,
  matches: (handler, log) => handler.kind === "log" && topicsFit(handler.topics, log.topics),
  partsRead(reader, kind, block) {
    const perTransaction = kind === "transaction" || kind === "receipt";
    if (!perTransaction && reader.handler.kind !== "transaction") return undefined;
    const hashes = transactionsOf(reader, block).filter((hash) => !isZeroHash(hash));
    if (perTransaction) return [...new Set(hashes)].map((id) => ({ kind, id }));
    return hashes.length > 0 ? [{ kind, id: "" }] : [];
  },
  widerKinds: { header: BLOCK.kind, transaction: BLOCK.kind },
  items: {
    pack: withLogs,
    selectorOf,
    merge: mergeLogs,
    positionOf: ({ transactionIndex, logIndex }) => transactionIndex * 2 ** 24 + logIndex,
    combine: shareRequests,
    first: (block) => unpackLogs({ ...block, count: Math.min(1, block.count) })[0],
  },
  keys: {
    ofSource: (source) => namedValues(source.address),
    ofItem: (log) => log.address,
    ofFilter: (query) => query.addresses,
    withKeys: withAddresses,
    at: addressAt,
    places: WORD_PLACES,
  },
  values: {
    eventOf: (log) => log.topics[0] ?? "",
    // Each word as it stands in a call's data, and then each as the address that is called.
    at(log, place) {
      const word = wordAt(log, place % WORD_PLACES);
      return place < WORD_PLACES ? word : word && `"0x${word.slice(-ADDRESS_DIGITS)}"`;
    },
    places: 2 * WORD_PLACES,
  },
};
