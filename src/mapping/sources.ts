// The data sources, static and dynamic, indexed so that matching does not slow down as they grow in number.

import { inspect } from "node:util";
import type {
  BlockHandler,
  ChainManifest,
  DataSource,
  LogHandler,
  Template,
  TopicFilter,
  TransactionHandler,
} from "../project/manifest.js";
import type { ChainBlock, ChainLog, RpcTransaction } from "../sync/types.js";
import { Contract } from "./abi/contract.js";
import type { BoundHandler, Handlers } from "./handlers.js";
import { addTo } from "./lists.js";
import type { DynamicSource } from "./types.js";
import { inputOf } from "./views/transaction.js";

/** A handler, with the ABI that decodes its arguments. */
export interface Target<Spec extends BoundHandler["spec"] = BoundHandler["spec"]> {
  handler: BoundHandler<Spec>;
  contract: Contract;
}

/** What the instances of a template share. */
interface Targets {
  log: Target<LogHandler>[];
  transaction: Target<TransactionHandler>[];
  block: Target<BlockHandler>[];
  /** The addresses that have an instance; undefined stands for every contract. */
  instances: Set<string | undefined>;
}

interface Source {
  /** Its place in the order in which sources are offered an item. */
  rank: number;
  address: string | undefined;
  startBlock: number;
  endBlock: number;
  targets: Targets;
}

/** Sources by the address that they wait for. Null is the recipient of a contract creation. */
class AddressIndex {
  readonly #byAddress = new Map<string | null, Source[]>();
  readonly #anywhere: Source[] = [];

  add(source: Source, addresses: (string | null | undefined)[]): void {
    if (addresses.includes(undefined)) this.#anywhere.push(source);
    else for (const address of new Set(addresses)) addTo(this.#byAddress, address ?? null, source);
  }

  /** In order of rank. */
  at(address: string | null): Source[] {
    const here = this.#byAddress.size === 0 ? undefined : this.#byAddress.get(address);
    if (!here) return this.#anywhere;
    return this.#anywhere.length === 0 ? here : [...here, ...this.#anywhere].sort((a, b) => a.rank - b.rank);
  }
}

const contracts = new WeakMap<object, Contract>();
const NO_ABI = new Contract([]);

export class Sources {
  /** Also the rank that the next source will have. */
  count = 0;
  readonly #manifest: ChainManifest;
  readonly #handlers: Handlers;
  readonly #targets = new Map<DataSource | Template, Map<string | undefined, Targets>>();
  readonly #forLogs = new AddressIndex();
  readonly #forTransactions = new AddressIndex();
  readonly #forBlocks: Source[] = [];
  /** The static sources with transaction handlers, and the first such instance of each template. */
  readonly #transactionReaders: Source[] = [];

  constructor(manifest: ChainManifest, handlers: Handlers) {
    this.#manifest = manifest;
    this.#handlers = handlers;
    for (const source of manifest.dataSources) this.#add(source, source.abiName, source.address, source.startBlock);
  }

  /** Says what to watch, or nothing if the source exists already. Throws if it is not valid. */
  addDynamic({ templateName, args, startBlock }: DynamicSource): { address: string | undefined } | undefined {
    const { templates } = this.#manifest;
    const template = templates.find(({ name }) => name === templateName);
    if (!template) {
      const names = templates.map(({ name }) => name).join(", ") || "none";
      throw new Error(`There is no template named ${inspect(templateName)}. The manifest's templates are: ${names}.`);
    }
    const { address = template.address, abi = template.abiName } = args ?? {};
    if (address !== undefined && (typeof address !== "string" || !/^0x[0-9a-f]{40}$/i.test(address))) {
      throw new Error(`A "${templateName}" source needs an address of 0x and 40 hex digits, not ${inspect(address)}.`);
    }
    if (abi !== undefined && (typeof abi !== "string" || !Object.hasOwn(template.assets, abi))) {
      throw new Error(`The template "${templateName}" has no asset named ${inspect(abi)}.`);
    }
    const lowerCase = address?.toLowerCase();
    return this.#add(template, abi, lowerCase, startBlock) ? { address: lowerCase } : undefined;
  }

  matchBlock(block: ChainBlock, fromRank: number): Target[] {
    const matches: Target[] = [];
    for (const source of this.#forBlocks) {
      if (!isOffered(source, block.height, fromRank)) continue;
      for (const target of source.targets.block) {
        const { spec, cron } = target.handler;
        if ((!spec.modulo || block.height % spec.modulo === 0) && (!cron || cron.fires(block))) matches.push(target);
      }
    }
    return matches;
  }

  matchTransaction(transaction: RpcTransaction, height: number, fromRank: number): Target[] {
    const matches: Target[] = [];
    const to = lowerCaseAddress(transaction.to);
    for (const source of this.#forTransactions.at(to)) {
      if (!isOffered(source, height, fromRank)) continue;
      for (const target of source.targets.transaction) {
        const { spec } = target.handler;
        const recipient = recipientOf(spec, source);
        if ((recipient === undefined || recipient === to) && transactionFits(spec, transaction)) matches.push(target);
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

  /** The key of a transaction handler that is active at this height, if any is. */
  transactionReader(height: number): number | undefined {
    for (const source of this.#transactionReaders) {
      if (isOffered(source, height, 0)) return source.targets.transaction[0].handler.spec.key;
    }
    return undefined;
  }

  #add(owner: DataSource | Template, abiName: string | undefined, address: string | undefined, start: number): boolean {
    const targets = this.#targetsOf(owner, abiName);
    if (targets.instances.has(address)) return false;
    targets.instances.add(address);
    const source = { rank: this.count++, address, startBlock: start, endBlock: owner.endBlock ?? Infinity, targets };
    if (targets.log.length > 0) this.#forLogs.add(source, [address]);
    if (targets.block.length > 0) this.#forBlocks.push(source);
    if (targets.transaction.length > 0) {
      const recipients = targets.transaction.map(({ handler }) => recipientOf(handler.spec, source));
      this.#forTransactions.add(source, recipients);
      if (targets.instances.size === 1) this.#transactionReaders.push(source);
    }
    return true;
  }

  #targetsOf(owner: DataSource | Template, abiName: string | undefined): Targets {
    const known = this.#targets.get(owner)?.get(abiName);
    if (known) return known;
    const contract = contractOf(owner, abiName);
    const targets: Targets = { log: [], transaction: [], block: [], instances: new Set() };
    for (const handler of this.#handlers.of(owner))
      (targets[handler.spec.kind] as Target[]).push({ handler, contract });
    this.#targets.set(owner, (this.#targets.get(owner) ?? new Map()).set(abiName, targets));
    return targets;
  }
}

function contractOf(owner: DataSource | Template, abiName: string | undefined): Contract {
  const abi = abiName === undefined ? undefined : owner.assets[abiName]?.abi;
  if (!abi) return NO_ABI;
  const contract = contracts.get(abi) ?? new Contract(abi);
  contracts.set(abi, contract);
  return contract;
}

function isOffered(source: Source, height: number, fromRank: number): boolean {
  return source.rank >= fromRank && source.startBlock <= height && height <= source.endBlock;
}

function topicsFit(filter: TopicFilter[], topics: string[]): boolean {
  for (let at = 0; at < filter.length; at++) {
    const wanted = filter[at];
    if (wanted !== null && (at >= topics.length || (wanted !== topics[at] && wanted !== "!null"))) return false;
  }
  return true;
}

/** Undefined means any recipient. As in SubQuery, a handler with no filter ignores its source's address. */
function recipientOf({ filter }: TransactionHandler, source: Source): string | null | undefined {
  if (!filter) return undefined;
  return filter.to === undefined ? source.address : filter.to;
}

function transactionFits({ filter }: TransactionHandler, transaction: RpcTransaction): boolean {
  if (!filter) return true;
  if (filter.from !== undefined && filter.from !== lowerCaseAddress(transaction.from)) return false;
  if (filter.type !== undefined && Number(filter.type) !== Number(transaction.type)) return false;
  if (filter.inputPrefix === undefined) return true;
  const input = inputOf(transaction);
  return filter.inputPrefix === null ? input === "0x" : input.startsWith(filter.inputPrefix);
}

function lowerCaseAddress(address: unknown): string | null {
  return typeof address === "string" && address !== "0x" && address !== "" ? address.toLowerCase() : null;
}
