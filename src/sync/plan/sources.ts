// The manifest's sources and the dynamic ones. Both threads keep one, to tell which blocks a handler will be given.

import { ChainloomError } from "../../common/errors.js";
import {
  recipientOf,
  takesHeight,
  topicsFit,
  transactionFits,
  usesSourceAddress,
} from "../../families/evm/manifest/matching.js";
import type {
  EvmDataSource,
  EvmHandler,
  EvmManifest,
  EvmTemplate,
  TransactionHandler,
} from "../../families/evm/manifest/types.js";
import type { PartKind, PartName } from "../payload/payload.js";
import type { Watch } from "../protocol.js";
import type { ChainLog, RpcTransaction } from "../types.js";

export interface BlockContents {
  readonly height: number;
  readonly logs: readonly ChainLog[];
  /** Present where that is cheaper than all of them. */
  firstLog?(): ChainLog | undefined;
  /** Undefined while the full block is not at hand. */
  knownTransactions(): RpcTransaction[] | undefined;
}

/** Without an address, it stands for such a log of any contract. */
type LogFields = Pick<ChainLog, "topics"> & { address?: string };

interface Entry {
  handler: EvmHandler;
  source: EvmDataSource | EvmTemplate;
}

export class Children {
  /** The first height of each address. */
  readonly starts = new Map<string, number>();
  /** The first height of a child without an address. */
  everyContract = Number.POSITIVE_INFINITY;
  earliest = Number.POSITIVE_INFINITY;

  startOf(address: string | undefined): number {
    return Math.min(this.everyContract, this.starts.get(address ?? "") ?? Number.POSITIVE_INFINITY);
  }

  has(address: string | undefined): boolean {
    return this.startOf(address) < Number.POSITIVE_INFINITY;
  }
}

/** What system logs have for a transaction hash. */
export function isZeroHash(hash: string): boolean {
  return /^0x0*$/.test(hash);
}

export class Sources {
  readonly #entries = new Map<number, Entry>();
  readonly #children = new Map<string, Children>();

  constructor(manifest: EvmManifest) {
    for (const source of [...manifest.dataSources, ...manifest.templates]) {
      for (const handler of source.handlers) this.#entries.set(handler.key, { handler, source });
    }
    for (const { name } of manifest.templates) this.#children.set(name, new Children());
  }

  childrenOf(template: string): Children {
    const children = this.#children.get(template);
    if (!children) throw new ChainloomError("unknown-template", `The manifest has no template named "${template}".`);
    return children;
  }

  /** False if the watch adds nothing. */
  watch({ template, address, from }: Watch): boolean {
    const children = this.childrenOf(template);
    if (children.startOf(address) <= from) return false;
    if (address) children.starts.set(address, from);
    else children.everyContract = from;
    children.earliest = Math.min(children.earliest, from);
    return true;
  }

  kindOf(handlerKey: number): EvmHandler["kind"] | undefined {
    return this.#entries.get(handlerKey)?.handler.kind;
  }

  isHandled(log: LogFields): boolean {
    for (const entry of this.#entries.values()) {
      if (this.#takesLog(entry, log)) return true;
    }
    return false;
  }

  /** Whether a transaction or block handler is given the block at a height. */
  wantsBlock(height: number): boolean {
    for (const entry of this.#entries.values()) {
      if (this.#isActive(entry, height) && takesHeight(entry.handler, height)) return true;
    }
    return false;
  }

  /** The parts of `block` that a handler would read if it read `kind` on every call. It only guides fetching ahead. */
  partsRead(handlerKey: number, kind: PartKind, block: BlockContents): PartName[] {
    const entry = this.#entries.get(handlerKey);
    if (!entry || !this.#isActive(entry, block.height)) return [];
    const { handler } = entry;
    if (handler.kind !== "log" && !takesHeight(handler, block.height)) return [];
    const perTransaction = kind === "transaction" || kind === "receipt";
    if (handler.kind === "log" && !perTransaction) {
      const takes = (log: ChainLog | undefined): boolean => log !== undefined && this.#takesLog(entry, log);
      return takes(block.firstLog?.()) || block.logs.some(takes) ? [{ kind, id: "" }] : [];
    }
    if (handler.kind === "block" && !perTransaction) return [{ kind, id: "" }];
    const hashes = this.#transactionsOf(entry, block).filter((hash) => !isZeroHash(hash));
    if (perTransaction) return [...new Set(hashes)].map((id) => ({ kind, id }));
    return hashes.length > 0 ? [{ kind, id: "" }] : [];
  }

  #isActive({ source }: Entry, height: number): boolean {
    const start = "startBlock" in source ? source.startBlock : this.childrenOf(source.name).earliest;
    return height >= start && height <= (source.endBlock ?? height);
  }

  #transactionsOf(entry: Entry, block: BlockContents): string[] {
    const { handler } = entry;
    if (handler.kind === "log") {
      return block.logs.filter((log) => this.#takesLog(entry, log)).map((log) => log.transactionHash);
    }
    const transactions = block.knownTransactions() ?? [];
    return transactions
      .filter((transaction) => handler.kind === "block" || this.#takesTransaction(entry, handler, transaction))
      .map((transaction) => transaction.hash.toLowerCase());
  }

  #takesAddress({ source }: Entry, address: string | undefined): boolean {
    if ("startBlock" in source) return !source.address || source.address === address;
    return this.childrenOf(source.name).has(address);
  }

  #takesLog(entry: Entry, log: LogFields): boolean {
    const { handler } = entry;
    return handler.kind === "log" && topicsFit(handler.topics, log.topics) && this.#takesAddress(entry, log.address);
  }

  #takesTransaction(entry: Entry, handler: TransactionHandler, transaction: RpcTransaction): boolean {
    const isAddressed = !usesSourceAddress(handler) || this.#takesAddress(entry, recipientOf(transaction) ?? undefined);
    return isAddressed && transactionFits(handler, transaction);
  }
}
