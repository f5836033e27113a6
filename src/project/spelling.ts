/** What is left of a name when letter case, hyphens and underscores do not count. */
export function folded(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, "");
}

/** The known name that `name` is a typo for: one letter is added, missing or changed, or two are swapped. */
export function typoFor(name: string, known: Iterable<string>): string | undefined {
  return [...known].find((candidate) => isOneEditApart(folded(name), folded(candidate)));
}

/** A sentence that offers the name that was probably meant, or else lists the choices. */
export function choices(name: string, known: string[]): string {
  const meant = typoFor(name, known);
  if (meant) return `Did you mean "${meant}"?`;
  if (known.length === 0) return "None is defined.";
  return `Use one of: ${known.slice(0, 20).join(", ")}${known.length > 20 ? ", ..." : "."}`;
}

function isOneEditApart(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const restIsEqual = (skipA: number, skipB: number): boolean => a.slice(at + skipA) === b.slice(at + skipB);
  const swapped = a[at] === b[at + 1] && a[at + 1] === b[at] && restIsEqual(2, 2);
  return swapped || restIsEqual(1, 1) || restIsEqual(1, 0) || restIsEqual(0, 1);
}
