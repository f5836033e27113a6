// What a generated factory gives for `api`. ethers is slow to make a contract, so one is made only when a handler
// wants more of it than a plain read.

import type { Contract } from "ethers";
import { isPlainAddress } from "./arguments.js";
import { type QuickRead, quickReadsOf } from "./reads.js";
import type { BigNumberClass } from "./replies.js";

/** Generated code looks for `createConnector` on its provider, under the symbol of this name. */
export const CONNECTOR_KEY = "chainloom.createConnector";

type Connect = (address: string) => Contract;

/** `model` is any contract that `connect` has made. */
export function createConnector(model: Contract, connect: Connect, bigNumbers: BigNumberClass): Connect {
  const kind = { model, connect, members: new Set(Reflect.ownKeys(model)), reads: quickReadsOf(model, bigNumbers) };
  const prototype = Object.getPrototypeOf(model);
  return (address) =>
    isPlainAddress(address) ? new Proxy(Object.create(prototype), new LazyMembers(kind, address)) : connect(address);
}

/** What the contracts of one ABI have in common. */
interface ContractKind {
  model: Contract;
  connect: Connect;
  members: Set<string | symbol>;
  reads: Map<string | symbol, QuickRead>;
}

/** Gives an empty contract each of its members when that is first asked for. */
class LazyMembers implements ProxyHandler<Contract> {
  readonly #kind: ContractKind;
  readonly #address: string;
  #whole: Contract | undefined;

  constructor(kind: ContractKind, address: string) {
    this.#kind = kind;
    this.#address = address;
  }

  get(target: Contract, key: string | symbol, receiver: unknown): unknown {
    return Reflect.get(this.#withMember(target, key), key, receiver);
  }

  has(target: Contract, key: string | symbol): boolean {
    return this.#kind.members.has(key) || key in target;
  }

  getOwnPropertyDescriptor(target: Contract, key: string | symbol): PropertyDescriptor | undefined {
    return Reflect.getOwnPropertyDescriptor(this.#withMember(target, key), key);
  }

  ownKeys(target: Contract): (string | symbol)[] {
    return [...new Set([...this.#kind.members, ...Reflect.ownKeys(target)])];
  }

  preventExtensions(target: Contract): boolean {
    for (const key of this.#kind.members) this.#withMember(target, key);
    return Reflect.preventExtensions(target);
  }

  #withMember(target: Contract, key: string | symbol): Contract {
    if (!this.#kind.members.has(key) || Object.hasOwn(target, key)) return target;
    return Object.defineProperty(target, key, { value: this.#member(key), enumerable: true });
  }

  #member(key: string | symbol): unknown {
    const read = this.#kind.reads.get(key);
    if (read) return (...args: unknown[]) => read(this.#address, args) ?? Reflect.get(this.#made(), key)(...args);
    if (key === "address") return this.#address;
    const isShared = key === "interface" || key === "provider" || key === "signer";
    return Reflect.get(isShared ? this.#kind.model : this.#made(), key);
  }

  #made(): Contract {
    this.#whole ??= this.#kind.connect(this.#address);
    return this.#whole;
  }
}
