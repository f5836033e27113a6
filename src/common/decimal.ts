import { BigNumber } from "bignumber.js";

/** Adds, subtracts and multiplies exactly. A quotient or a root has 50 decimal places. It never prints an exponent. */
export const BigDecimal = BigNumber.clone({ DECIMAL_PLACES: 50, EXPONENTIAL_AT: 1e9 });
export type BigDecimal = BigNumber;

/** A bundle has its own copy of the class, so `instanceof` would not do. */
const BRAND = Symbol.for("chainloom.BigDecimal");
Object.defineProperty(BigDecimal.prototype, BRAND, { value: true });

export function isBigDecimal(value: unknown): value is BigDecimal {
  return typeof value === "object" && value !== null && BRAND in value;
}
