import type { z } from "zod";
import {
  BULK_KEYS,
  ENDPOINT_KEYS,
  entriesOf,
  entryOf,
  isTable,
  type Manifest,
  type Path,
  refuseAt,
  valueAt,
} from "../reading/data.js";

/** What `multi-chain:add` writes where it cannot know the value. */
export const GAP = "TODO";

const CONTAINERS: Record<string, string> = { array: "a list", object: "a mapping", record: "a mapping" };

/** Checks the value at `path`, and refuses its first mistake with the place and what is expected there. */
export function check<Output>(shape: z.ZodType<Output>, manifest: Manifest, path: Path = []): Output {
  const result = shape.safeParse(valueAt(manifest.data, ...path), { jitless: true });
  return result.success ? result.data : explain(result.error.issues[0], manifest, path);
}

function explain(issue: z.core.$ZodIssue, manifest: Manifest, outerPath: Path): never {
  const path = [...outerPath, ...issue.path];
  if (issue.code === "invalid_union") {
    // The form that was meant is the one that got furthest. Failing that, the last is the most general.
    const firsts = issue.errors.map(([first]) => first).reverse();
    return explain(firsts.find((first) => first.path.length > 0) ?? firsts[0], manifest, path);
  }
  const value = valueAt(manifest.data, ...path);
  if (value === GAP) refuseAt(manifest, path, `This is still marked ${GAP}. Fill it in.`);
  const container = issue.code === "invalid_type" ? CONTAINERS[issue.expected] : undefined;
  const isExpectation = container !== undefined || (issue.code === "custom" && issue.params?.showValue);
  const expectation = container ? `Expected ${container}` : issue.message;
  if (value === undefined || (value === null && isExpectation)) {
    refuseAt(manifest, path, `This is missing. ${isExpectation ? `${expectation}.` : "Add it."}`);
  }
  refuseAt(manifest, path, isExpectation ? `${expectation}, but found ${shown(value, path)}.` : expectation);
}

function shown(value: unknown, path: Path): string {
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a mapping";
  const text = JSON.stringify(value) ?? String(value);
  const mayBeSecret = [...ENDPOINT_KEYS, ...BULK_KEYS].some((key) => path.includes(key)) || text.includes("://");
  if (mayBeSecret) return "other text";
  return text.length > 80 ? `${text.slice(0, 80)}...` : text;
}

/** The keys that were written but have no meaning, each named once however many sources have it. */
export function ignoredKeys(written: unknown, checked: unknown, prefix = ""): string[] {
  if (written === checked || typeof checked !== "object") return [];
  const names = entriesOf(written).flatMap(([key, value]) => {
    const kept = entryOf(checked, key);
    if (!isTable(written)) return ignoredKeys(value, kept?.[1], prefix);
    if (kept) return ignoredKeys(value, kept[1], `${prefix}${key}.`);
    // "x-" keys hold anchors, and "$schema" is for editors.
    return value === null || value === "" || /^(x-|\$schema$)/.test(key) ? [] : [prefix + key];
  });
  return [...new Set(names)];
}
