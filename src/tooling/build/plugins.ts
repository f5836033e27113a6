import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Plugin } from "esbuild";
import { messageOf } from "../../common/errors.js";
import { CHAINLOOM_FOLDER, findPackage, SUBQUERY_PACKAGES, shippedPackage } from "./packages.js";

const LIBRARY_IMPORT = /^(ethers|@ethersproject\/[^/]+|viem|tslib)(\/|$)/;
const ENTRY_POINT_IMPORT = new RegExp(`^chainloom$|^(${SUBQUERY_PACKAGES.join("|")})(/|$)`);

/** Takes from Chainloom the well-known packages that the project has not installed. */
export const shippedPackages: Plugin = {
  name: "shipped-packages",
  setup(build): void {
    build.onResolve({ filter: ENTRY_POINT_IMPORT }, ({ path, resolveDir }) => {
      const name = ENTRY_POINT_IMPORT.exec(path)?.[1] ?? path;
      return findPackage(name, resolveDir) ? undefined : { path: join(CHAINLOOM_FOLDER, "dist/index.js") };
    });
    build.onResolve({ filter: LIBRARY_IMPORT }, ({ path, resolveDir, kind }) => {
      const name = LIBRARY_IMPORT.exec(path)?.[1] ?? path;
      const shipped = findPackage(name, resolveDir) ? undefined : shippedPackage(name);
      return shipped ? build.resolve(path, { resolveDir: shipped, kind }) : undefined;
    });
  },
};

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
