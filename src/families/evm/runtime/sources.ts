// The data sources, static and dynamic, indexed so that matching does not slow down as they grow in number.

import type { Abi, AbiEvent } from "viem";
import type { BoundHandler, Handlers } from "../../../mapping/handlers.js";
import type { BlockHandler, DynamicSource } from "../../../project/manifest.js";
import { abiForHandler } from "../manifest/event-versions.js";
import {
  isAmong,
  recipientOf,
  takesHeight,
  topicsFit,
  traceFits,
  transactionFits,
  usesSourceAddress,
} from "../manifest/matching.js";
import { declarationOf } from "../manifest/signatures.js";
import { abiNameOf } from "../manifest/source-args.js";
import type {
  EvmDataSource,
  EvmHandler,
  EvmManifest,
  EvmTemplate,
  LogHandler,
  TraceHandler,
  TransactionHandler,
} from "../manifest/types.js";
import type { EvmBlock } from "../sync/block.js";
import type { ChainLog, ChainTrace, RpcTransaction } from "../sync/types.js";
import { Contract } from "./abi/contract.js";
import { AddressIndex } from "./address-index.js";

/** A handler, with the ABI that decodes its arguments. */
export interface Target<Spec extends EvmHandler = EvmHandler> {
  handler: BoundHandler<Spec>;
  contract: Contract;
}

/** What the instances of a template share. */
interface Targets {
  owner: EvmDataSource | EvmTemplate;
  log: Target<LogHandler>[];
  transaction: Target<TransactionHandler>[];
  trace: Target<TraceHandler>[];
  block: Target<BlockHandler>[];
  /** The addresses that have an instance; undefined stands for every contract. */
  instances: Set<Instance["address"]>;
}

interface Instance {
  /** Its place in the order in which sources are offered an item. */
  rank: number;
  address: string | string[] | undefined;
  startBlock: number;
  endBlock: number;
  /** It is the first instance of its template. */
  isFirst: boolean;
  targets: Targets;
}

/** A log that came before a source of this template was created, and a handler whose filter takes it. */
export interface EarlierLog {
  template: EvmTemplate;
  log: ChainLog;
  target: Target;
}

const contracts = new WeakMap<object, Contract>();
const NO_ABI = new Contract([]);

export class Sources {
  /** By rank. */
  readonly #all: Instance[] = [];
  readonly #handlers: Pick<Handlers, "of">;
  readonly #targets = new Map<EvmDataSource | EvmTemplate, Map<string | undefined, Targets>>();
  readonly #forLogs = new AddressIndex<Instance>();
  readonly #forTransactions = new AddressIndex<Instance>();
  readonly #forTraces = new AddressIndex<Instance>();
  readonly #forBlocks: Instance[] = [];
  /** The static sources with transaction handlers, and the first such instance of each template. */
  readonly #transactionReaders: Instance[] = [];

  constructor(manifest: EvmManifest, handlers: Pick<Handlers, "of">) {
    this.#handlers = handlers;
    for (const source of manifest.dataSources) this.#add(source, source.abiName, source.address, source.startBlock);
  }

  /** Also the rank that the next source will have. */
  get count(): number {
    return this.#all.length;
  }

  /** Says what to watch, or nothing if the source exists already. Throws if its ABI is unknown. */
  addDynamic(template: EvmTemplate, source: DynamicSource): { address?: string } | undefined {
    const args = source.args ?? {};
    const { address: given = template.address } = args;
    const address = given === undefined ? undefined : String(given).toLowerCase();
    return this.#add(template, abiNameOf(template, args), address, source.startBlock) ? { address } : undefined;
  }

  matchBlock(block: EvmBlock, fromRank: number): Target[] {
    const matches: Target[] = [];
    for (const source of this.#forBlocks) {
      if (!isOffered(source, block.height, fromRank)) continue;
      for (const target of source.targets.block) {
        const { spec, cron } = target.handler;
        if (takesHeight(spec, block.height) && (!cron || cron.fires(block))) matches.push(target);
      }
    }
    return matches;
  }

  matchTransaction(transaction: RpcTransaction, height: number, fromRank: number): Target[] {
    const matches: Target[] = [];
    const to = recipientOf(transaction);
    for (const source of this.#forTransactions.at(to)) {
      if (!isOffered(source, height, fromRank)) continue;
      for (const target of source.targets.transaction) {
        const { spec } = target.handler;
        const recipient = wantedRecipient(spec, source);
        if ((recipient === undefined || isAmong(to, recipient)) && transactionFits(spec, transaction))
          matches.push(target);
      }
    }
    return matches;
  }

  matchLog(log: ChainLog, height: number, fromRank: number): Target[] {
    const matches: Target[] = [];
    for (const source of this.#forLogs.at(log.address)) {
      if (!isOffered(source, height, fromRank)) continue;
      for (const target of source.targets.log)
        if (topicsFit(target.handler.spec.topics, log.topics)) matches.push(target);
    }
    return matches;
  }

  matchTrace(trace: ChainTrace, height: number, fromRank: number): Target[] {
    const matches: Target[] = [];
    for (const source of this.#forTraces.atEither(trace.from, trace.to)) {
      if (!isOffered(source, height, fromRank)) continue;
      for (const target of source.targets.trace) {
        const { spec } = target.handler;
        const { sourceIs } = spec.filter;
        // A handler that names its own addresses is the same in every instance of a template, and is called once.
        const isOwn = sourceIs ? !source.address || isAmong(trace[sourceIs], source.address) : source.isFirst;
        if (isOwn && traceFits(spec, trace)) matches.push(target);
      }
    }
    return matches;
  }

  /** What the dynamic sources from a rank on would take of the first `count` logs, in the order of those logs. */
  matchEarlierLogs(logs: readonly ChainLog[], count: number, height: number, fromRank: number): EarlierLog[] {
    const addresses = new Set(this.#all.slice(fromRank).map(({ address }) => address));
    const matchesAll = addresses.has(undefined);
    const matches: EarlierLog[] = [];
    for (let at = 0; at < count; at++) {
      const log = logs[at];
      if (!matchesAll && !addresses.has(log.address)) continue;
      for (const source of this.#forLogs.at(log.address)) {
        const { owner: template, log: targets } = source.targets;
        if (!isOffered(source, height, fromRank) || !("name" in template)) continue;
        for (const target of targets) {
          if (topicsFit(target.handler.spec.topics, log.topics)) matches.push({ template, log, target });
        }
      }
    }
    return matches;
  }

  /** The key of a transaction handler that is active at this height, if any is. */
  transactionReader(height: number): number | undefined {
    for (const source of this.#transactionReaders) {
      if (isOffered(source, height, 0)) return source.targets.transaction[0].handler.spec.key;
    }
    return undefined;
  }

  #add(
    owner: EvmDataSource | EvmTemplate,
    abiName: string | undefined,
    address: Instance["address"],
    start: number,
  ): boolean {
    const targets = this.#targetsOf(owner, abiName);
    if (targets.instances.has(address)) return false;
    targets.instances.add(address);
    const [endBlock, isFirst] = [owner.endBlock ?? Infinity, targets.instances.size === 1];
    const source = { rank: this.count, address, startBlock: start, endBlock, isFirst, targets };
    this.#all.push(source);
    if (targets.log.length > 0) this.#forLogs.add(source, [address].flat());
    if (targets.trace.length > 0) {
      const isKeyed = !isFirst || targets.trace.every(({ handler }) => handler.spec.filter.sourceIs);
      this.#forTraces.add(source, [isKeyed ? address : undefined].flat());
    }
    if (targets.block.length > 0) this.#forBlocks.push(source);
    if (targets.transaction.length > 0) {
      const recipients = targets.transaction.flatMap(({ handler }) => wantedRecipient(handler.spec, source));
      this.#forTransactions.add(source, recipients);
      if (isFirst) this.#transactionReaders.push(source);
    }
    return true;
  }

  #targetsOf(owner: EvmDataSource | EvmTemplate, abiName: string | undefined): Targets {
    const known = this.#targets.get(owner)?.get(abiName);
    if (known) return known;
    const abi = abiName === undefined ? undefined : owner.assets[abiName]?.abi;
    const targets: Targets = { owner, log: [], transaction: [], trace: [], block: [], instances: new Set() };
    for (const handler of this.#handlers.of(owner)) {
      const contract = abi ? contractOf(abiForHandler(abi, handler.spec, owner.handlers), handler.spec) : NO_ABI;
      (targets[handler.spec.kind] as Target[]).push({ handler, contract });
    }
    this.#targets.set(owner, (this.#targets.get(owner) ?? new Map()).set(abiName, targets));
    return targets;
  }
}

function contractOf(abi: Abi, handler: EvmHandler): Contract {
  const declaration = handler.kind === "log" && handler.anonymous;
  const isWanted = (item: Abi[number]): item is AbiEvent =>
    item.type === "event" && item.anonymous === true && declarationOf(item) === declaration;
  const anonymous = declaration ? abi.find(isWanted) : undefined;
  const contract = contracts.get(anonymous ?? abi) ?? new Contract(abi, anonymous);
  contracts.set(anonymous ?? abi, contract);
  return contract;
}

function isOffered(source: Instance, height: number, fromRank: number): boolean {
  return source.rank >= fromRank && source.startBlock <= height && height <= source.endBlock;
}

/** Undefined means any recipient. */
function wantedRecipient(handler: TransactionHandler, source: Instance): Instance["address"] | null {
  return usesSourceAddress(handler) ? source.address : handler.filter?.to;
}
