import type { Trigger, Triggers } from "../../../chain/runtime.js";
import type { Logger } from "../../../common/log.js";
import type { Lookahead } from "../../../store/types.js";
import type { SegmentAhead } from "../../../sync/types.js";
import { inputOf } from "../manifest/matching.js";
import type { EvmBlock } from "../sync/block.js";
import type { ChainItem, RpcTransaction } from "../sync/types.js";
import { LogKeys, upcomingLogs } from "./lookahead.js";
import type { Sources, Target } from "./sources.js";
import { BlockView } from "./views/block.js";
import { Log } from "./views/log.js";
import { Trace } from "./views/trace.js";
import type { ViewContext } from "./views/types.js";
import { BlockWalk } from "./walk.js";

export interface TriggerContext extends ViewContext {
  chainId: string;
  logger: Logger;
  /** The templates whose passing over earlier logs has been logged. */
  reportedTemplates: Set<string>;
}

/** Gives each match of a `BlockWalk` its decoded argument. */
export class BlockTriggers implements Triggers {
  readonly #walk: BlockWalk;
  readonly #segment: SegmentAhead<ChainItem>;
  readonly #sources: Sources;
  readonly #context: TriggerContext;
  readonly #views: BlockView[] = [];
  #target: Target | undefined;
  /** One for all of the block's calls. */
  #trigger: Trigger | undefined;

  constructor(block: EvmBlock, segment: SegmentAhead<ChainItem>, sources: Sources, context: TriggerContext) {
    this.#walk = new BlockWalk(block, sources);
    this.#segment = segment;
    this.#sources = sources;
    this.#context = context;
  }

  next(): Trigger | undefined | Promise<Trigger | undefined> {
    for (let target = this.#walk.next(); target; target = this.#walk.next()) {
      const { transaction } = this.#walk;
      const { spec } = target.handler;
      if (transaction && spec.kind === "transaction" && spec.filter?.success !== undefined)
        return this.#nextIf(spec.filter.success, transaction, target);
      const trigger = this.#triggerFor(target);
      if (trigger) return trigger;
    }
    return undefined;
  }

  /** A transaction's outcome is in its receipt. */
  async #nextIf(success: boolean, transaction: RpcTransaction, target: Target): Promise<Trigger | undefined> {
    const fits = (await this.#walk.block.succeeded(transaction, target.handler.spec.key)) === success;
    return (fits && this.#triggerFor(target)) || this.next();
  }

  #triggerFor(target: Target): Trigger | undefined {
    const argument = this.#argumentFor(target);
    if (!argument) return undefined;
    const { handler } = target;
    this.#target = target;
    this.#context.handlerKey = handler.spec.key;
    this.#trigger ??= { handler, argument };
    this.#trigger.handler = handler;
    this.#trigger.argument = argument;
    return this.#trigger;
  }

  place(): string {
    return placeOf(this.#walk);
  }

  refresh(): void {
    const { logger, reportedTemplates } = this.#context;
    const { block } = this.#walk;
    this.#walk.widen();
    for (const { template, log, target } of this.#walk.catchUp()) {
      if (reportedTemplates.has(template.name)) continue;
      reportedTemplates.add(template.name);
      logger.warn(
        `${target.handler.spec.name} was not called for a log of ${log.address} in ${placeOf({ block, log })}: ` +
          `it came before the "${template.name}" source was created. More of these are passed over without a message. ` +
          'To get them, give the template "wholeBlock: true".',
      );
    }
  }

  current(): ReturnType<Lookahead["current"]> {
    const { log, block } = this.#walk;
    if (!log || !this.#target) return undefined;
    // Sources that share a handler share what it reads.
    const kind = `${this.#target.handler.spec.name} ${this.#context.chainId}`;
    return { kind, height: block.height, keys: new LogKeys(log, block.height, this.#target) };
  }

  upcoming(after: number): ReturnType<Lookahead["upcoming"]> {
    if (!this.#target) return { events: [], through: after };
    const position = { sources: this.#sources, segment: this.#segment, walk: this.#walk };
    return upcomingLogs(this.#target.handler.spec.name, after, position);
  }

  /** Undefined for an item that begins like an event or function of the ABI, but does not decode as it. */
  #argumentFor(target: Target): object | undefined {
    const { log, trace, transaction } = this.#walk;
    const { contract, handler } = target;
    const view = this.#viewOf(target);
    if (log) {
      const decoded = contract.decodeLog(log.topics, log.data);
      const { spec } = handler;
      if (spec.kind === "log" && spec.anonymous && (!decoded || contract.hasEvent(log.topics))) return undefined;
      if (!decoded && contract.hasEvent(log.topics)) return this.#skip(target, "event");
      const argument = view.log(log);
      if (decoded) Log.listArgs(argument, decoded);
      return argument;
    }
    const input = trace ? trace.input : transaction && inputOf(transaction);
    if (input === undefined) return view.value;
    const decoded = trace?.type === "create" ? undefined : contract.decodeCall(input);
    const wantsFunction = "filter" in handler.spec && handler.spec.filter?.inputPrefix;
    if (!decoded && wantsFunction && contract.hasFunction(input)) return this.#skip(target, "function");
    if (!transaction) return trace && new Trace(view, trace, decoded);
    const argument = view.transaction(transaction);
    argument.listArgs(decoded);
    return argument.value;
  }

  #viewOf({ contract }: Target): BlockView {
    for (const view of this.#views) if (view.contract === contract) return view;
    const view = new BlockView(this.#walk.block, contract, this.#context);
    this.#views.push(view);
    return view;
  }

  #skip({ handler }: Target, kind: "event" | "function"): undefined {
    if (handler.skipped++ > 0) return;
    this.#context.logger.warn(
      `${handler.spec.name} was not called for ${this.place()}: it has the signature of the ABI's ${kind}, but ` +
        `does not decode as it${kind === "event" ? ", like an ERC-721 Transfer against an ERC-20 ABI" : ""}. ` +
        "More of these are skipped and counted without a message. If you want them, check the ABI.",
    );
  }
}

function placeOf({ block, log, trace, transaction }: Pick<BlockWalk, "block"> & Partial<BlockWalk>): string {
  if (log) return `block ${block.height}, transaction ${log.transactionHash}, log ${log.logIndex}`;
  if (trace) return `block ${block.height}, transaction ${trace.transactionHash}, trace [${trace.traceAddress}]`;
  return transaction ? `block ${block.height}, transaction ${transaction.hash}` : `block ${block.height}`;
}
