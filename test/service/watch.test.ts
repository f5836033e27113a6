import { basename } from "node:path";
import { expect, test } from "vitest";
import { takeSnapshot } from "../../src/service/watch.js";
import { writeFiles } from "../support/cli.js";

test("YAML beside a script is watched unless it was generated from it", () => {
  const folder = writeFiles({
    "project.ts": "",
    "project.yaml": "# Auto-generated\nname: made",
    "base.ts": "",
    "base.yaml": "name: by hand",
  });
  const watched = [...takeSnapshot(folder, []).keys()].map((path) => basename(path));
  expect(watched.sort()).toEqual(["base.ts", "base.yaml", "project.ts"]);
});
