// Calls whose answers are checked. One that fails its check counts against the endpoint, and another is asked.

import type { BlockRef } from "../../../chain/blocks.js";
import { describeFailure } from "../../../rpc/classify.js";
import type { RpcMeaning } from "../../../rpc/dialect.js";
import { RpcError } from "../../../rpc/error.js";
import type { RequestOptions, Route, RpcClient, Send } from "../../../rpc/types.js";
import { orphaned } from "../../../sync/errors.js";
import { retryUntilFound } from "../../../sync/retry.js";
import { readHash } from "../manifest/shape.js";
import { fromHex } from "../protocol.js";

/** As much of the RPC client as the family uses, so that made-up blocks can stand in for it. */
export interface Endpoints extends Pick<RpcClient, "request"> {
  route<Result>(route: Route, attempt: (endpoint: { name: string }, send: Send) => Promise<Result>): Promise<Result>;
  readonly handles: { length: number };
}

export class BadAnswer extends Error {
  readonly meaning: RpcMeaning;

  constructor(problem: string, meaning: RpcMeaning = "server-error") {
    super(problem);
    this.meaning = meaning;
  }
}

/**
 * `System.Number` and `Timestamp.Now`, which go with every read to show that a node has the block's state, since a
 * missing value would pass for the default. Early runtimes clear the first at the end of a block.
 */
export const NUMBER_KEY = "0x26aa394eea5630e07c48ae0c9558cef702a5c1b19ab7a04f536c519aca4983ac";
export const TIME_KEY = "0xf0c365c3cf59d671eb72da0e7a4113c49f1f0515f462cdcf84e0f1d6045dfcbb";

export function present<Result>(result: Result | null | undefined): Result {
  if (result === null || result === undefined) throw new BadAnswer("its answer is null", "block-not-yet-known");
  return result;
}

export function bytesIn(result: unknown): Buffer {
  const bytes = fromHex(result);
  if (!bytes) throw new BadAnswer("its answer is not hex");
  return bytes;
}

/** A chain without the timestamp pallet has the time 0 throughout, as every genesis block has. */
export function timeIn(value: Buffer | null): number {
  if (value && value.length !== 8) throw new BadAnswer("its answer is not a time");
  return value ? Number(value.readBigUInt64LE()) : 0;
}

function hashIn(result: unknown): string {
  const hash = readHash(present(result));
  if (!hash) throw new BadAnswer("its answer is not a hash");
  return hash;
}

export class Requests {
  readonly rpc: Endpoints;
  #takesLists = true;

  constructor(rpc: Endpoints) {
    this.rpc = rpc;
  }

  /** `read` throws a `BadAnswer` to refuse the result. */
  checked<Result>(
    method: string,
    params: unknown[],
    options: RequestOptions,
    read: (result: unknown) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.rpc.route({ ...options, method }, async ({ name }, send) => {
      const { result } = await send(method, params);
      try {
        return await read(result);
      } catch (error) {
        if (!(error instanceof BadAnswer)) throw error;
        throw new RpcError(error.meaning, describeFailure(name, error.meaning, method, error.message));
      }
    });
  }

  hashAt(height: number, options: RequestOptions): Promise<string> {
    return this.checked("chain_getBlockHash", [height], { ...options, height }, hashIn);
  }

  /** Nodes take a list of heights, but some gateways do not. */
  async hashesAt(heights: number[], options: RequestOptions): Promise<string[]> {
    const read = (list: unknown): string[] => {
      if (!Array.isArray(list) || list.length !== heights.length) throw new BadAnswer("it sent no list", "unknown");
      return list.map(hashIn);
    };
    try {
      const asked: RequestOptions = { ...options, height: heights.at(-1), throwOn: ["unknown"] };
      if (this.#takesLists) return await this.checked("chain_getBlockHash", [heights], asked, read);
    } catch (error) {
      if (!(error instanceof RpcError && error.meaning === "unknown")) throw error;
      this.#takesLists = false;
    }
    return Promise.all(heights.map((height) => this.hashAt(height, options)));
  }

  /** Reads storage after a block. `read` gets the values in the order of `keys`, with null for a key that has none. */
  storage<Result>(
    { height, hash }: BlockRef,
    keys: string[],
    options: RequestOptions,
    read: (values: (Buffer | null)[]) => Result | Promise<Result>,
  ): Promise<Result> {
    const asked = [...new Set([...keys, NUMBER_KEY, TIME_KEY])];
    return this.checked("state_queryStorageAt", [asked, hash], { ...options, height }, (result) => {
      const [{ block, changes }] = Array.isArray(result) && result[0] ? result : [{}];
      if (!Array.isArray(changes) || !changes.every(Array.isArray)) throw new BadAnswer("its answer has no values");
      const values = new Map(changes as [string, unknown][]);
      // Frees the values now: the promises that carried them are in V8's old generation, and would keep them alive
      // until a full collection.
      changes.length = 0;
      const valueAt = (key: string): Buffer | null => {
        if (!values.has(key)) throw new BadAnswer("it left out a key");
        return values.get(key) === null ? null : bytesIn(values.get(key));
      };
      const number = valueAt(NUMBER_KEY);
      const isOther = number && number.length >= 4 && number.readUInt32LE() !== height;
      if (readHash(block) !== hash || isOther) throw new BadAnswer(`it read another block's state for block ${height}`);
      const isBlank = height > 0 && !number && !valueAt(TIME_KEY);
      if (isBlank) throw new BadAnswer(`it has no state for block ${height}`, "history-pruned");
      return read(keys.map(valueAt));
    });
  }

  timeOf(block: BlockRef, options: RequestOptions): Promise<number> {
    return this.storage(block, [TIME_KEY], options, ([time]) => timeIn(time));
  }

  /** Undefined if no endpoint has the block just now, or if it has been orphaned, whose state nodes discard. */
  async ifAvailable<Result>(
    { height, hash }: BlockRef,
    options: RequestOptions,
    read: (options: RequestOptions) => Promise<Result>,
  ): Promise<Result | undefined> {
    const expecting: RequestOptions = { ...options, height, throwOn: ["block-not-yet-known"] };
    try {
      return await read(expecting);
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      if (error.meaning === "block-not-yet-known") return undefined;
      if (error.meaning !== "history-pruned") throw error;
      if ((await this.rpc.request("chain_getBlockHash", [height], { ...options, height })) !== hash) return undefined;
      const need = `Block ${height} needs an archive node: a Substrate chain's events are part of its state.`;
      throw new RpcError(error.meaning, `${need} ${error.message}`);
    }
  }

  /** Waits a moment for replicas that lag, and then has the stream start over. */
  async whileCanonical<Result extends object>(
    block: BlockRef,
    options: RequestOptions,
    read: (options: RequestOptions) => Promise<Result>,
  ): Promise<Result> {
    const result = await retryUntilFound(() => this.ifAvailable(block, options, read), options.signal);
    if (!result) throw orphaned(block);
    return result;
  }
}
