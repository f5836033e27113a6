// The rules for imports in docs/architecture.md.
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { repositoryRoot } from "./support/cli.js";

const BELOW_INDEXER = ["project", "rpc", "sync", "database", "store", "mapping"];
const ALLOWED = {
  common: [],
  chain: [],
  families: [...BELOW_INDEXER, "tooling"],
  project: [],
  rpc: [],
  sync: ["rpc", "project"],
  database: ["project"],
  store: ["database", "project"],
  mapping: ["store", "project"],
  indexer: BELOW_INDEXER,
  query: ["database", "project"],
  release: BELOW_INDEXER,
  tooling: [...BELOW_INDEXER, "indexer", "query"],
  service: [...BELOW_INDEXER, "indexer", "query", "tooling"],
  cli: [...BELOW_INDEXER, "indexer", "query", "tooling", "service", "release"],
};
const TYPES_ONLY = { mapping: ["sync", "database"], chain: ["project", "rpc", "sync", "store", "mapping"] };
/** They pass on each family's `public.ts` to users' code. */
const ENTRY_POINTS = ["index.ts", "tooling/testing/index.ts"];
const IMPORT = /^(?:import|export) (type )?[^;]*?from "(\.[^"]+)"|\bimport\(?\s*"(\.[^"]+)"/gm;

const source = join(repositoryRoot, "src");
const files = readdirSync(source, { recursive: true })
  .map((file) => String(file).replaceAll("\\", "/"))
  .filter((file) => file.endsWith(".ts"));
const textOf = (file) => readFileSync(join(source, file), "utf8");
const imports = files.flatMap((file) =>
  [...textOf(file).matchAll(IMPORT)].map(([, typeOnly, from, loaded]) => ({
    file,
    target: posix.join(posix.dirname(file), from ?? loaded).replace(/\.js$/, ".ts"),
    typeOnly: Boolean(typeOnly),
    lazy: !from,
  })),
);
const folderOf = (file) => file.split("/")[0];
const familyOf = (file) => /^families\/([^/]+)\//.exec(file)?.[1];
const shown = ({ file, target }) => `${file} imports ${target}`;

test("every folder of the source is in the table", () => {
  const folders = readdirSync(source, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  expect(folders.map(({ name }) => name).sort()).toEqual(Object.keys(ALLOWED).sort());
});

test.each(Object.keys(ALLOWED))("src/%s imports only what it may", (folder) => {
  const forbidden = imports.filter(({ file, target, typeOnly }) => {
    const shared = ["common", "rpc", "chain"].includes(folder) ? [] : ["families"];
    const allowed = [
      folder,
      "common",
      "chain",
      ...shared,
      ...ALLOWED[folder],
      ...((typeOnly && TYPES_ONLY[folder]) || []),
    ];
    return folderOf(file) === folder && !allowed.includes(folderOf(target));
  });
  expect(forbidden.map(shown)).toEqual([]);
});

test("only families/index.ts imports a family, and only on demand", () => {
  const forbidden = imports.filter(({ file, target, lazy }) => {
    if (!familyOf(target) || familyOf(target) === familyOf(file)) return false;
    return file === "families/index.ts" ? !lazy : !(ENTRY_POINTS.includes(file) && target.endsWith("/public.ts"));
  });
  expect(forbidden.map(shown)).toEqual([]);
});

test("viem, ethers and eth_ methods appear only in the EVM family", () => {
  const outside = files.filter((file) => familyOf(file) !== "evm");
  expect(outside.filter((file) => /["'](viem|ethers|@ethersproject)["'/]|\beth_[a-z]/.test(textOf(file)))).toEqual([]);
});

test("no files import one another in a circle, not even for types", () => {
  const circles: string[] = [];
  const checked = new Set();
  function visit(file, path) {
    if (path.includes(file)) circles.push(path.slice(path.indexOf(file)).join(" > "));
    if (path.includes(file) || checked.has(file)) return;
    for (const each of imports) if (each.file === file && !each.lazy) visit(each.target, [...path, file]);
    checked.add(file);
  }
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});
