/** A number as JSON-RPC writes it: hex, with no leading zeros. */
export function toQuantity(value: number | bigint): string {
  return `0x${value.toString(16)}`;
}
