import { loadEthers } from "../libraries.js";
import { bigIntOf, hexOf, useNativeArithmetic } from "./native-arithmetic.js";

/** An ethers v5 `BigNumber`. Ethers is loaded only for bitwise operations, unusual operands and errors. */
export class BigNumber {
  declare readonly _hex: string;
  declare readonly _isBigNumber: true;

  /** `hex` is in ethers' normal form. */
  constructor(hex: string) {
    this._hex = hex;
    this._isBigNumber = true;
    Object.freeze(this);
  }

  static of(value: bigint): BigNumber {
    return new BigNumber(hexOf(value));
  }

  toBigInt(): bigint {
    return bigIntOf(this);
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

useNativeArithmetic(BigNumber.prototype, (hex) => new BigNumber(hex));
