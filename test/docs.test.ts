import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { repositoryRoot } from "./support/cli.js";

const pagesIn = (folder: string) =>
  readdirSync(join(repositoryRoot, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
const proseOf = (page: string) => readFileSync(join(repositoryRoot, page), "utf8").replace(/```.*?```/gs, "");
const slugOf = (heading: string) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
const anchorsOf = (page: string) => [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => slugOf(heading));

test("every link between pages resolves", () => {
  const broken = [...pagesIn("."), ...pagesIn("docs")].flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      const resolves = existsSync(join(repositoryRoot, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return resolves ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the README lists every page", () => {
  expect(pagesIn("docs").filter((page) => !proseOf("README.md").includes(`](${page})`))).toEqual([]);
});

test("the architecture names only files that exist", () => {
  const files = [...proseOf("docs/architecture.md").matchAll(/`([\w/-]+\/[\w-]+\.ts)`/g)].map(([, file]) => file);
  expect(files.length).toBeGreaterThan(0);
  expect(files.filter((file) => !["src", "."].some((root) => existsSync(join(repositoryRoot, root, file))))).toEqual(
    [],
  );
});
