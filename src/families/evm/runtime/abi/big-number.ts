import { loadEthers } from "../libraries.js";

/** An ethers v5 `BigNumber`. Conversions need no library; arithmetic is ethers' own, which is loaded for it. */
export class BigNumber {
  declare readonly _hex: string;
  declare readonly _isBigNumber: true;

  /** `hex` is in ethers' normal form: an optional minus, `0x`, and the fewest whole bytes. */
  constructor(hex: string) {
    this._hex = hex;
    this._isBigNumber = true;
    Object.freeze(this);
  }

  static of(value: bigint): BigNumber {
    const digits = (value < 0n ? -value : value).toString(16);
    return new BigNumber(`${value < 0n ? "-" : ""}0x${digits.length % 2 === 0 ? "" : "0"}${digits}`);
  }

  toBigInt(): bigint {
    return this.isNegative() ? -BigInt(this._hex.slice(1)) : BigInt(this._hex);
  }

  toString(radix?: number): string {
    return radix === undefined ? this.toBigInt().toString() : (askEthers(this, "toString", radix) as string);
  }

  toNumber(): number {
    const value = Number(this.toBigInt());
    return Number.isSafeInteger(value) ? value : (askEthers(this, "toNumber") as number);
  }

  toHexString(): string {
    return this._hex;
  }

  toJSON(): { type: string; hex: string } {
    return { type: "BigNumber", hex: this._hex };
  }

  isZero(): boolean {
    return this._hex === "0x00";
  }

  isNegative(): boolean {
    return this._hex[0] === "-";
  }
}

function askEthers(value: BigNumber, method: string, operand?: unknown): unknown {
  const real = loadEthers().BigNumber.from(value._hex);
  return Reflect.get(real, method).call(real, operand);
}

const ETHERS_METHODS = "abs add sub mul div mod pow and or xor mask shl shr fromTwos toTwos eq lt lte gt gte";

for (const method of ETHERS_METHODS.split(" ")) {
  Object.defineProperty(BigNumber.prototype, method, {
    configurable: true,
    writable: true,
    value(this: BigNumber, operand: unknown): unknown {
      return askEthers(this, method, operand);
    },
  });
}
