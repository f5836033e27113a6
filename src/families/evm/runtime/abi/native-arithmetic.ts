// Ethers v5 parses both operands of every `BigNumber` operation into bn.js, which is several times slower than
// BigInt. `build` puts this file into bundles, so it imports nothing.

interface Hexed {
  readonly _hex: string;
}

type Method = (this: Hexed, ...operands: unknown[]) => unknown;

/** Undefined where ethers throws, which is left to it. */
const OPERATIONS: Record<string, (a: bigint, b: bigint) => bigint | boolean | undefined> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => (b === 0n ? undefined : a / b),
  mod: (a, b) => (b > 0n ? ((a % b) + b) % b : undefined),
  pow: (a, b) => (b < 0n ? undefined : a ** b),
  eq: (a, b) => a === b,
  lt: (a, b) => a < b,
  lte: (a, b) => a <= b,
  gt: (a, b) => a > b,
  gte: (a, b) => a >= b,
};

/** Ethers' normal form: an optional minus, `0x`, and the fewest whole bytes. */
export function hexOf(value: bigint): string {
  const digits = (value < 0n ? -value : value).toString(16);
  return `${value < 0n ? "-" : ""}0x${digits.length % 2 === 0 ? "" : "0"}${digits}`;
}

export function bigIntOf({ _hex }: Hexed): bigint {
  return _hex[0] === "-" ? -BigInt(_hex.slice(1)) : BigInt(_hex);
}

/** Undefined for the forms that only ethers reads or refuses. */
function operandOf(value: unknown): bigint | undefined {
  if (typeof value === "bigint") return value;
  if (typeof value === "string") return /^-?\d+$/.test(value) ? BigInt(value) : undefined;
  if (typeof value === "number")
    return Number.isInteger(value) && Math.abs(value) < Number.MAX_SAFE_INTEGER ? BigInt(value) : undefined;
  const other = value as (Hexed & { _isBigNumber?: true; toHexString?: unknown }) | undefined;
  return other?._isBigNumber && other._hex && other.toHexString ? bigIntOf(other) : undefined;
}

/** Replaces the methods that BigInt can answer. They fall back on those that `prototype` had. */
export function useNativeArithmetic(prototype: object, create: (hex: string) => Hexed): void {
  const methods = prototype as Record<string, Method>;
  for (const [name, operation] of Object.entries(OPERATIONS)) {
    const original = methods[name];
    methods[name] = function (other) {
      const operand = operandOf(other);
      const result = operand === undefined ? undefined : operation(bigIntOf(this), operand);
      return typeof result === "bigint" ? create(hexOf(result)) : (result ?? original.call(this, other));
    };
  }
}

/** For ethers' own class, whose conversions go through bn.js too. */
export function patchEthers(
  BigNumber: { prototype: Record<string, Method>; from(value: unknown): Hexed },
  create: (hex: string) => Hexed,
): void {
  const { prototype, from } = BigNumber;
  const print = prototype.toString as Method;
  useNativeArithmetic(prototype, create);
  BigNumber.from = (value) => {
    const operand = typeof value === "object" ? undefined : operandOf(value);
    return operand === undefined ? from(value) : create(hexOf(operand));
  };
  Object.assign(prototype, {
    toBigInt(this: Hexed): bigint {
      return bigIntOf(this);
    },
    toString(this: Hexed, ...radix: unknown[]): unknown {
      return radix.length === 0 ? bigIntOf(this).toString() : print.apply(this, radix);
    },
  });
}
