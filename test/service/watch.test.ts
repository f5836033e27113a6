import { appendFileSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { watchSources } from "../../src/service/watch.js";
import { writeFiles } from "../support/cli.js";

test("sources are watched, but not outputs, packages, or YAML that was generated from a script", async () => {
  const files = (text: string) => ({
    "project.yaml": `# Auto-generated\nname: ${text}`,
    "dist/index.js": text,
    "node_modules/a/index.js": text,
    "notes.txt": text,
    "base.yaml": `name: ${text}`,
    ".env": text,
  });
  const folder = writeFiles({ ...files("a"), "project.ts": "", "base.ts": "", "gone.ts": "" });
  const watcher = await watchSources(folder, () => [join(folder, "dist")]);
  onTestFinished(() => watcher.close());
  // The poller takes its first look at each file after the watcher is ready, so wait until it has reported a save.
  const saves = setInterval(() => appendFileSync(join(folder, "base.ts"), "\n"), 50);
  const first = await watcher.changes(AbortSignal.timeout(30_000)).finally(() => clearInterval(saves));
  expect(first).toEqual([join(folder, "base.ts")]);

  const seen = new Set<string>();
  async function waitFor(count: number) {
    while (seen.size < count) {
      for (const path of await watcher.changes(AbortSignal.timeout(30_000))) seen.add(relative(folder, path));
      seen.delete("base.ts");
    }
  }
  writeFiles({ ...files("longer"), "src/new.ts": "" }, folder);
  await waitFor(3);
  rmSync(join(folder, "gone.ts"));
  await waitFor(4);
  expect([...seen].sort()).toEqual([".env", "base.yaml", "gone.ts", "src/new.ts"]);
});
