import { backoffMs } from "../common/backoff.js";
import { ChainloomError } from "../common/errors.js";
import type { Logger } from "../common/log.js";
import type { CallOptions } from "./call-queue.js";
import { EndpointCapabilities } from "./capabilities.js";
import { describeFailure } from "./classify.js";
import type { Call, RpcDialect } from "./dialect.js";
import { Dispatcher } from "./dispatcher.js";
import { RpcError } from "./error.js";
import { createHttpTransport } from "./http.js";
import type { ChainCheck, EndpointHandle, EndpointOptions, EndpointStatus, Reply, RpcMeaning, Send } from "./types.js";
import { isWebSocketUrl, WebSocketTransport } from "./websocket.js";

const FAULTS_UNTIL_DOWN = 3;
/** A key that has worked gets more chances, since gateways have spells of refusing everyone. */
const REFUSALS_UNTIL_DEAD_KEY = { untried: 3, hasWorked: 6 };
/** A shorter outage is not worth a line in the log. */
const REPORTED_FROM_MS = 400;
const MAX_WAIT_MS = 3_600_000;
/** The first and the longest wait before an endpoint that is out of use is checked again. */
const RECHECK_MS: Partial<Record<RpcMeaning, [number, number]>> = {
  "quota-exhausted": [1000, 60_000],
  unauthorized: [100, 60_000],
};
const RECHECK_WRONG_CHAIN_MS = [1000, 60_000];
const OUT_OF_USE_AT_ONCE: RpcMeaning[] = ["unauthorized", "quota-exhausted", "redirected"];
const RECHECK_AFTER_FAULT_MS = [50, 5000];

/** Gives a call back unsent, to be routed afresh. It counts as no attempt. */
export class TurnedAway extends RpcError {
  constructor(reason: RpcError) {
    super(reason.meaning, reason.message, { notDelivered: true });
  }
}

export interface EndpointContext {
  chainId: string;
  dialect: RpcDialect;
  logger: Logger;
  /** Whether there are other endpoints. */
  hasPeers: boolean;
  checkChain?: ChainCheck;
  /** An endpoint has been checked, or has gone out of use. */
  changed(): void;
  newHead(header: unknown): void;
}

/** One endpoint and its health. It is in use from when it reports the right chain id until it fails repeatedly. */
export class Endpoint implements EndpointHandle {
  readonly name: string;
  readonly options: EndpointOptions;
  readonly dialect: RpcDialect;
  readonly dispatcher: Dispatcher;
  readonly capabilities = new EndpointCapabilities();
  readonly canPush: boolean;
  up = false;
  /** Why it is not up. Undefined until the first check has ended. */
  problem: RpcError | undefined;
  wrongChain: ChainloomError | undefined;
  /** It has reported the right chain id, and its blocks are being compared with the others'. */
  comparing = false;
  /** Counts its WebSocket connections, each of which needs its own subscription. */
  connection = 0;
  readonly #context: EndpointContext;
  #faults = 0;
  /** How often it has been out of use since it last answered anything but a check. */
  #outages = 0;
  #keyRefusals = 0;
  #keyChances = REFUSALS_UNTIL_DEAD_KEY.untried;
  #reported: RpcMeaning | undefined;
  #timer: NodeJS.Timeout | undefined;
  #askingHead: Promise<unknown> | undefined;
  #closed = false;

  constructor(name: string, options: EndpointOptions, context: EndpointContext) {
    this.name = name;
    this.options = options;
    this.dialect = context.dialect;
    this.#context = context;
    this.canPush = isWebSocketUrl(options.url);
    const transport = this.canPush
      ? new WebSocketTransport(
          options,
          {
            notified: (header) => this.#notified(header),
            disconnected: () => this.#disconnected(),
          },
          this.dialect,
        )
      : createHttpTransport(options);
    this.dispatcher = new Dispatcher(this, options, transport, {
      ended: (failure) => this.#ended(failure),
      slowed: (reason) => context.hasPeers && this.up && this.dispatcher.turnAway(new TurnedAway(reason)),
    });
  }

  get head(): number {
    return this.capabilities.head;
  }

  /** Calls should not wait for this endpoint, though it is still checked now and then. */
  get hopeless(): boolean {
    return this.wrongChain !== undefined || this.#keyRefusals >= this.#keyChances;
  }

  async call(call: Call, options: CallOptions): Promise<Reply> {
    if (!this.up && this.problem) throw new TurnedAway(this.problem);
    const reply = await this.dispatcher.call(call, options);
    this.capabilities.answered(call.method);
    this.capabilities.sawBlock(this.dialect.blockIn(call, reply.result));
    return reply;
  }

  async reached(height: number): Promise<boolean> {
    if (!this.capabilities.hasReached(height)) await this.askHead();
    return this.capabilities.hasReached(height);
  }

  askHead(): Promise<unknown> {
    const options = { urgent: true, impatient: this.#context.hasPeers && this.#faults === 0 };
    this.#askingHead ??= this.call(this.dialect.head, options).finally(() => {
      this.#askingHead = undefined;
    });
    return this.#askingHead;
  }

  served(hash: string): boolean {
    return this.capabilities.served(hash);
  }

  lacks(method: string, height?: number): boolean {
    return this.capabilities.lacks(method, height);
  }

  avoidFor(method: string): void {
    this.capabilities.noteLack(method);
  }

  status(): EndpointStatus {
    const { calls, errors } = this.dispatcher.counts;
    const problem = this.up ? undefined : (this.problem?.message ?? "It has not answered yet.");
    return { name: this.name, healthy: this.up, calls, errors: { ...errors }, problem };
  }

  /** Asks which chain it serves, and goes on asking until it is the right one. */
  async check(): Promise<void> {
    try {
      await this.#verifyChain();
      if (this.#reported) this.#context.logger.info(`${this.name} answers again.`);
      this.up = true;
      this.wrongChain = undefined;
      this.#reported = undefined;
      this.#faults = 0;
      this.#keyRefusals = 0;
      this.#keyChances = REFUSALS_UNTIL_DEAD_KEY.hasWorked;
      this.#context.changed();
    } catch (error) {
      if (!(error instanceof RpcError)) return;
      // An endpoint that has worked may only be redirecting to a maintenance page.
      const hasMoved = error.meaning === "redirected" && this.#keyChances === REFUSALS_UNTIL_DEAD_KEY.untried;
      this.#keyRefusals = error.meaning === "unauthorized" || hasMoved ? this.#keyRefusals + 1 : 0;
      this.#takeOutOfUse(error);
    }
  }

  async recheck(): Promise<void> {
    if (!this.up) return;
    try {
      await this.#verifyChain();
    } catch (error) {
      if (error instanceof RpcError && this.wrongChain && this.up) this.#takeOutOfUse(error);
    }
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.dispatcher.close();
  }

  async #verifyChain(): Promise<void> {
    const send: Send = (method, params) => this.dispatcher.call({ method, params }, { urgent: true });
    const { call, read } = this.dialect.chainId;
    const reported = read((await this.dispatcher.call(call, { urgent: true, alone: true })).result);
    if (reported === undefined) {
      throw new RpcError("server-error", describeFailure(this.name, "server-error", call.method, "no chain id"));
    }
    const { chainId, checkChain } = this.#context;
    if (reported !== chainId) {
      const problem = `${this.name} serves chain ${reported}, but the manifest's chain id is ${chainId}`;
      this.#refuseChain(problem, "Correct network.endpoint or network.chainId.");
    }
    this.comparing = checkChain !== undefined;
    const problem = await checkChain?.(this, send).finally(() => {
      this.comparing = false;
    });
    if (problem) this.#refuseChain(problem, "List only endpoints of one network and fork under network.endpoint.");
  }

  #refuseChain(problem: string, advice: string): never {
    this.wrongChain = new ChainloomError("wrong-chain", `${problem}. ${advice}`);
    throw new RpcError("server-error", problem);
  }

  #ended(failure: RpcError | undefined): void {
    if (!this.up) return;
    if (failure && OUT_OF_USE_AT_ONCE.includes(failure.meaning)) this.#takeOutOfUse(failure);
    else if (failure?.meaning === "server-error" || failure?.meaning === "timeout") {
      if (++this.#faults >= FAULTS_UNTIL_DOWN) this.#takeOutOfUse(failure);
    } else {
      this.#faults = 0;
      this.#outages = 0;
    }
  }

  #takeOutOfUse(problem: RpcError): void {
    if (this.#closed) return;
    this.up = false;
    this.problem = problem;
    this.capabilities.forgetHead();
    this.dispatcher.turnAway(new TurnedAway(problem));
    const [first, longest] = this.wrongChain
      ? RECHECK_WRONG_CHAIN_MS
      : (RECHECK_MS[problem.meaning] ?? RECHECK_AFTER_FAULT_MS);
    const learned = backoffMs(this.#outages++, first, longest);
    const waitMs = Math.max(this.options.sync?.backoffMillis ?? learned, problem.hint.waitMs ?? 0);
    this.#timer = setTimeout(() => void this.check(), Math.min(MAX_WAIT_MS, waitMs));
    if (waitMs >= REPORTED_FROM_MS && this.#reported !== problem.meaning) {
      this.#reported = problem.meaning;
      this.#context.logger.warn(`${problem.message}. It gets no calls until it works again.`);
    }
    this.#context.changed();
  }

  #notified(header: unknown): void {
    if (!this.up) return;
    this.#outages = 0;
    this.capabilities.sawBlock(this.dialect.newHeads?.blockIn(header));
    this.#context.newHead(header);
  }

  #disconnected(): void {
    this.connection++;
    if (this.up) this.#takeOutOfUse(new RpcError("server-error", `${this.name} closed the connection`));
  }
}
