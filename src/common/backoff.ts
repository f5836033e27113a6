/** The pause before a retry: `firstMs` after no earlier failure, and twice as long after each, up to `maxMs`. */
export function backoffMs(earlierFailures: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** earlierFailures);
}
