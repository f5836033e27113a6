import { addTo } from "../../../common/lists.js";

/** Sources by the address that they wait for. Null is the recipient of a contract creation. */
export class AddressIndex<Source extends { rank: number }> {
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

  atEither(first: string, second: string | null): Source[] {
    const others = this.#byAddress.get(first);
    return others ? [...new Set([...others, ...this.at(second)])].sort((a, b) => a.rank - b.rank) : this.at(second);
  }
}
