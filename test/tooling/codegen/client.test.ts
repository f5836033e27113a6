import { execFile } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { buildSchema } from "graphql";
import { expect, test } from "vitest";
import { repositoryRoot } from "../../support/cli.js";
import { createProject, manifest } from "./project.js";

const SCHEMA = `enum Side { BUY SELL }
  type Swap @entity { id: ID! side: Side! amount: BigInt! at: Date! hash: Bytes tags: [String] }`;

test("the client types operations, shared fragments and views, with no database", async () => {
  const project = createProject({
    "project.yaml": manifest({ more: { api: { scalars: "Standard" } } }),
    "schema.graphql": SCHEMA,
    "sql/views/days.sql": "create view days as select at::date as day, sum(amount) as volume from swaps group by 1",
    "graphql/parts.graphql": "fragment Parts on Swap { side amount at hash tags } fragment Spare on Swap { id }",
    "graphql/latest.graphql": "\uFEFFquery ($filter: SwapFilter) {\r\n swaps(filter: $filter) { nodes { ...Parts } } }",
    "graphql/more.graphql": "query days { days { nodes { day volume } } } subscription watch { swaps { id } }",
    "use.ts": `import type { ResultOf, VariablesOf } from "@graphql-typed-document-node/core";
      import type { DaysDocument, LatestDocument, PartsFragment, WatchDocument } from "./client/index.js";
      type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
      type Parts = { side: "BUY" | "SELL"; amount: string; at: string; hash: \`0x\${string}\` | null; tags: unknown };
      export const parts: Same<PartsFragment, Parts> = true;
      export const days: ResultOf<typeof DaysDocument> = { days: { nodes: [{ day: "2024-01-01", volume: "1" }] } };
      export const event: ResultOf<typeof WatchDocument> = { swaps: { id: "1" } };
      export const good: VariablesOf<typeof LatestDocument> = { filter: { side: { in: ["BUY"] } } };
      // @ts-expect-error
      export const bad: VariablesOf<typeof LatestDocument> = { filter: { side: { in: ["HOLD"] } } };`,
  });
  await project.pass("codegen --client");
  expect(project.read("client/index.ts")).not.toMatch(/\bany\b/);
  const { swaps, days } = buildSchema(project.read("client/schema.graphql")).getQueryType().getFields();
  expect([swaps.args.at(-1).name, String(days.type)]).toEqual(["blockHeight", "DayConnection"]);

  symlinkSync(join(repositoryRoot, "node_modules"), project.path("node_modules"));
  const options = "--ignoreConfig --noEmit --strict --skipLibCheck --module preserve use.ts".split(" ");
  const checked = promisify(execFile)(project.path("node_modules/.bin/tsc"), options, { cwd: project.folder });
  expect((await checked.catch((error) => error)).stdout).toBe("");
});

test("a wrong operation is refused with its place, and a user's file is never overwritten", async () => {
  const project = createProject({
    "graphql/past.graphql": 'query past {\n  accounts(timestamp: "1") { totalCount }\n}',
    "web/index.ts": "mine",
  });
  const refused = await project.run("codegen", "--client");
  expect(refused).toMatchObject({ status: 1, output: expect.stringMatching(/past.graphql:2:12: Unknown argument/) });
  expect(existsSync(project.path("client"))).toBe(false);
  const blocked = await project.run("codegen", "--client-dir", "web", "--historical=timestamp");
  expect(blocked).toMatchObject({ status: 1, output: expect.stringContaining("index.ts was not generated") });
  expect(project.read("web/index.ts")).toBe("mine");
});
