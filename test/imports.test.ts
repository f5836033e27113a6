// The table of imports in docs/architecture.md.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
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
const TYPES_ONLY = { mapping: ["sync"], chain: [...BELOW_INDEXER, "tooling"] };
const IMPORT = /^(?:import|export) (type )?[^;]*?from "(\.[^"]+)"|\bimport\(?\s*"(\.[^"]+)"/gm;

const source = join(repositoryRoot, "src");

test("every folder of the source is in the table", () => {
  const folders = readdirSync(source, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  expect(folders.map(({ name }) => name).sort()).toEqual(Object.keys(ALLOWED).sort());
});

test.each(Object.keys(ALLOWED))("src/%s imports only what it may", (folder) => {
  const files = readdirSync(join(source, folder), { recursive: true }).filter((file) => file.endsWith(".ts"));
  const forbidden = files.flatMap((file) =>
    [...readFileSync(join(source, folder, file), "utf8").matchAll(IMPORT)].flatMap(([, typeOnly, from, loaded]) => {
      const [target] = relative(source, join(source, folder, dirname(file), from ?? loaded)).split(sep);
      const allowed = [
        folder,
        "common",
        "chain",
        "families",
        ...ALLOWED[folder],
        ...((typeOnly && TYPES_ONLY[folder]) || []),
      ];
      return allowed.includes(target) ? [] : `${file} imports ${from ?? loaded}`;
    }),
  );
  expect(forbidden).toEqual([]);
});
