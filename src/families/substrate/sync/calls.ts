// The handlers' reads of state, and their other calls.

import type { BlockRef } from "../../../chain/blocks.js";
import type { CallResult, CallSource, StateCall } from "../../../chain/sync.js";
import { RpcError } from "../../../rpc/error.js";
import type { RequestOptions } from "../../../rpc/types.js";
import { crypto } from "../polkadot.js";
import { AT_BLOCK, DESCRIBE_RUNTIME, READ_STORAGE, READ_TIME, THIS_BLOCK, toHex } from "../protocol.js";
import { bytesIn, type Requests } from "./requests.js";
import type { Runtimes } from "./runtimes.js";

const MAX_KEYS_IN_CALL = 250;

const HASHERS: Record<string, (key: Buffer) => Uint8Array[]> = {
  Blake2_128: (key) => [crypto.blake2AsU8a(key, 128)],
  Blake2_256: (key) => [crypto.blake2AsU8a(key, 256)],
  Blake2_128Concat: (key) => [crypto.blake2AsU8a(key, 128), key],
  Twox128: (key) => [crypto.xxhashAsU8a(key, 128)],
  Twox256: (key) => [crypto.xxhashAsU8a(key, 256)],
  Twox64Concat: (key) => [crypto.xxhashAsU8a(key, 64), key],
  Identity: (key) => [key],
};

function storageKeyOf([prefix, ...keys]: unknown[]): string {
  const hashed = (keys as [string, string][]).flatMap(([hasher, key]) => HASHERS[hasher](bytesIn(key)));
  return `${prefix}${Buffer.concat(hashed).toString("hex")}`;
}

interface Read {
  keys: string[];
  values: Promise<(string | null)[]>;
}

export class Calls implements CallSource {
  readonly #requests: Requests;
  readonly #runtimes: Runtimes;
  /** Reads that have not been sent yet, by block. */
  readonly #gathering = new Map<string, Read>();

  constructor(requests: Requests, runtimes: Runtimes) {
    this.#requests = requests;
    this.#runtimes = runtimes;
  }

  async call({ method, params: given, block }: StateCall, options: RequestOptions): Promise<CallResult> {
    const params = Object.values(given);
    if (method === DESCRIBE_RUNTIME) {
      const [id, height, hash] = params as [string, number, string];
      const result = await this.#requests.whileCanonical({ height, hash }, options, () =>
        this.#runtimes.describe(id, { height, hash }),
      );
      return { outcome: { result }, lasting: false };
    }
    if (method === AT_BLOCK) {
      const [height, hash, inner, innerParams] = params as [number, string, string, unknown[]];
      return this.call({ method: inner, params: innerParams, block: { height, hash, final: false } }, options);
    }
    if (method === READ_TIME) {
      const at = { height: Number(params[0]), hash: await this.#requests.hashAt(Number(params[0]), options) };
      return { outcome: { result: await this.#requests.timeOf(at, options) }, lasting: false };
    }
    if (method === READ_STORAGE && block) {
      return { outcome: { result: await this.#readStorage(storageKeyOf(params), block, options) }, lasting: true };
    }
    const pinned = params.map((param) => (param === THIS_BLOCK ? block?.hash : param));
    const ask = async (asked: RequestOptions): Promise<{ result: unknown }> => ({
      result: await this.#requests.rpc.request(method, pinned, asked),
    });
    try {
      const outcome = await (block ? this.#requests.whileCanonical(block, options, ask) : ask(options));
      // Some methods give null for a block that the node lacks.
      return { outcome, lasting: outcome.result !== null };
    } catch (error) {
      if (!(error instanceof RpcError) || error.meaning !== "execution-failed") throw error;
      const { message, rpcCode, rpcData } = error;
      return { outcome: { failure: { message, rpcCode, rpcData } }, lasting: false };
    }
  }

  /** Reads of one block that are made together share a call. */
  async #readStorage(key: string, block: BlockRef, options: RequestOptions): Promise<string | null> {
    const name = `${block.hash} ${options.urgent}`;
    let read = this.#gathering.get(name);
    if (!read || read.keys.length >= MAX_KEYS_IN_CALL) {
      const keys: string[] = [];
      const values = new Promise(setImmediate).then(() => {
        this.#gathering.delete(name);
        return this.#requests.whileCanonical(block, options, (asked) =>
          this.#requests.storage(block, keys, asked, (all) => all.map((value) => value && toHex(value))),
        );
      });
      read = { keys, values };
      this.#gathering.set(name, read);
    }
    const position = read.keys.push(key) - 1;
    return (await read.values)[position];
  }
}
