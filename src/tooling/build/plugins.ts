import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Plugin } from "esbuild";
import { messageOf } from "../../common/errors.js";
import { CHAINLOOM_FOLDER, findPackage, SHIPPED_LIBRARIES, SUBQUERY_PACKAGES, shippedPackage } from "./packages.js";

const LIBRARY_IMPORT = new RegExp(`^(${SHIPPED_LIBRARIES.join("|")})(/|$)`);
const ENTRY_POINT_IMPORT = new RegExp(`^chainloom$|^(${SUBQUERY_PACKAGES.join("|")})(/|$)`);

/** Takes from Chainloom the well-known packages that the project has not installed. */
export const shippedPackages: Plugin = {
  name: "shipped-packages",
  setup(build): void {
    build.onResolve({ filter: ENTRY_POINT_IMPORT }, ({ path, resolveDir }) => {
      const name = packageOf(path);
      return findPackage(name, resolveDir) ? undefined : { path: join(CHAINLOOM_FOLDER, "dist/index.js") };
    });
    build.onResolve({ filter: LIBRARY_IMPORT }, ({ path, resolveDir, kind }) => {
      const name = packageOf(path);
      const shipped = findPackage(name, resolveDir) ? undefined : shippedPackage(name);
      return shipped ? build.resolve(path, { resolveDir: shipped, kind }) : undefined;
    });
  },
};

function packageOf(importPath: string): string {
  return importPath.split("/", importPath.startsWith("@") ? 2 : 1).join("/");
}

export const yamlImports: Plugin = {
  name: "yaml-imports",
  setup(build): void {
    build.onLoad({ filter: /\.ya?ml$/ }, async ({ path }) => {
      const { parse } = await import("yaml");
      try {
        return { loader: "json", contents: JSON.stringify(parse(await readFile(path, "utf8"), { merge: true })) };
      } catch (error) {
        return { errors: [{ text: `${path}: ${messageOf(error)}` }] };
      }
    });
  },
};
