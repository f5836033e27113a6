// How the API spells names. SubQuery derives them from tables and columns, and clients depend on every oddity.

import camelCase from "lodash.camelcase";
import pluralize from "pluralize";

function insideUnderscores(name: string, change: (middle: string) => string): string {
  return name.replace(/[^_](?:.*[^_])?/, change);
}

export function upperFirst(name: string): string {
  return name.replace(/[^_]/, (letter) => letter.toUpperCase());
}

/** The `s` of a plural stays small after a digit: `token0s`. */
export function camel(name: string): string {
  return insideUnderscores(name, camelCase).replace(/(?<=\d)S(?=[A-Z]|$)/g, "s");
}

export function pascal(name: string): string {
  return upperFirst(camel(name));
}

export function constant(name: string): string {
  return insideUnderscores(name, (middle) =>
    middle
      .replace(/[A-Z]+/g, "_$&")
      .replace(/[-_]+/g, "_")
      .replace(/^_/, "")
      .toUpperCase(),
  );
}

function changeLastWord(name: string, change: (word: string) => string): string {
  return name.replace(/(?:^|[A-Z]|(?<=_)[a-z0-9])[a-z0-9]*(?=_*$)/, (word) => word && change(word));
}

export function plural(name: string): string {
  return changeLastWord(name, (word) => pluralize.plural(word));
}

export function singular(name: string): string {
  return changeLastWord(name, (word) => pluralize.singular(word));
}

/** A plural that differs from the singular, as a list beside a single row needs: `serieses`. */
export function distinctPlural(name: string): string {
  const one = singular(name);
  const many = plural(one);
  if (many !== one) return many;
  return /(s|x|z|ch|sh)$/.test(many) ? `${many}es` : `${many.replace(/y$/, "ie")}s`;
}
