import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Plugin } from "esbuild";
import { messageOf } from "../../common/errors.js";
import type { ProjectFamily } from "../families.js";
import { entryPointFile, findPackage, librariesFor, packageOf, shippedPackage, standInsFor } from "./packages.js";

/** Takes from Chainloom the well-known packages that the project has not installed. */
export function shippedPackages(families: ProjectFamily[]): Plugin {
  const standIns = standInsFor(families);
  return {
    name: "shipped-packages",
    setup(build): void {
      build.onResolve({ filter: /^(chainloom|@subql)(\/|$)/ }, ({ path, resolveDir }) => {
        const name = packageOf(path);
        const entryPoint = standIns.get(name === "chainloom" ? path : name);
        return entryPoint && !findPackage(name, resolveDir) ? { path: entryPointFile(entryPoint) } : undefined;
      });
      // Marked pure, so that a bundle holds the decimal library only if it uses it.
      build.onResolve({ filter: /^\.\/common\/decimal\.js$/ }, ({ path, resolveDir }) => {
        const isOurs = existsSync(join(resolveDir, "tooling/build/plugins.js"));
        return isOurs ? { path: join(resolveDir, path), sideEffects: false } : undefined;
      });
      for (const library of librariesFor(families)) {
        build.onResolve({ filter: new RegExp(`^${library.name}(/|$)`) }, ({ path, resolveDir, kind }) => {
          const name = packageOf(path);
          if (library.file) return { path: library.file };
          const shipped = findPackage(name, resolveDir) ? undefined : shippedPackage({ ...library, name });
          return shipped ? build.resolve(path, { resolveDir: shipped, kind }) : undefined;
        });
        const { patch } = library;
        if (patch)
          build.onLoad({ filter: patch.module }, async ({ path }) => ({
            contents: `${await readFile(path, "utf8")}\n${patch.code}`,
          }));
      }
    },
  };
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
