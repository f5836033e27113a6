/**
 * `DataModel.unite` for a family whose filter is a list of selectors. It leaves out those that another covers, and
 * sorts the rest, since the cache is keyed by the result. With `keys`, a selector keeps only those, in that order.
 */
export function uniteSelectors<Selector>(
  filters: readonly Selector[][],
  covers: (wide: Selector, narrow: Selector) => boolean,
  keys?: string[],
): Selector[] {
  const texts = [...new Set(filters.flat().map((selector) => JSON.stringify(selector, keys)))].sort();
  const selectors = texts.map((text): Selector => JSON.parse(text));
  const isCovered = (narrow: Selector, at: number): boolean =>
    selectors.some((wide, other) => covers(wide, narrow) && (other < at || !covers(narrow, wide)));
  return selectors.filter((selector, at) => !isCovered(selector, at));
}
