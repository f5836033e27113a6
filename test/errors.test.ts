import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeError } from "../src/cli/errors.js";
import { ChainloomError, publicMessageOf } from "../src/common/errors.js";
import { RpcError } from "../src/rpc/error.js";
import { repositoryRoot } from "./support/cli.js";

const read = (...path: string[]) => readFileSync(join(repositoryRoot, ...path), "utf8");
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, capture]) => capture);

function codesInSource(): string[] {
  const files = readdirSync(join(repositoryRoot, "src"), { recursive: true, encoding: "utf8" });
  const texts = files.filter((file) => file.endsWith(".ts")).map((file) => read("src", file));
  const all = texts.join("\n");
  const codes = texts.flatMap((text) =>
    captures(text, /new ChainloomError\(\s*([^,]+),/g).flatMap((code) => {
      if (!/^[A-Z_]+$/.test(code)) return captures(code, /"([^"]*)"/g);
      const constant = new RegExp(`const ${code} = "([^"]+)"`);
      return constant.exec(text)?.[1] ?? constant.exec(all)?.[1] ?? code;
    }),
  );
  const meanings = captures(captures(all, /type RpcMeaning =(.*?");/gs)[0], /\| "([^"]+)"/g);
  // The codes that begin with a digit are PostgreSQL's, which never reach a user.
  return [...codes.filter((code) => /^\D/.test(code)), ...meanings.map((meaning) => `rpc-${meaning}`)];
}

test("docs/errors.md lists each code of the source once, and no other", () => {
  const listed = captures(read("docs", "errors.md"), /^\| `([a-z-]+)`/gm);
  expect(listed.sort()).toEqual([...new Set(codesInSource())].sort());
});

test("a printed or served error begins with its code", () => {
  const error = new ChainloomError("handler-failed", "It threw.\nforeign text");
  expect(describeError(error)).toBe("Error: [handler-failed] It threw.\nforeign text");
  expect(publicMessageOf(error)).toBe("[handler-failed] It threw. The node's log has the details.");
  expect(describeError(new RpcError("unauthorized", "No."))).toBe("Error: [rpc-unauthorized] No.");
  expect(publicMessageOf(Object.assign(new Error("secret"), { code: "EIO" }))).not.toMatch(/secret|EIO/);
});
