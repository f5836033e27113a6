/** The pause before a retry: `firstMs` after no earlier failure, and `growth` times as long after each, up to `maxMs`. */
export function backoffMs(earlierFailures: number, firstMs: number, maxMs: number, growth = 2): number {
  return Math.min(maxMs, firstMs * growth ** earlierFailures);
}
