// PostGraphile depends on a server and a browser IDE, and graphql-codegen on Relay's compiler and more, which Chainloom
// never loads and which would double its install. So the package ships the parts that it uses, with their licences.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const MODULES = ["query/user-sql/postgraphile", "tooling/client/graphql-codegen"];

/**
 * @param {string} folder
 * @returns {string}
 */
function notice(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join(
    "\n\n",
  );
}

for (const module of MODULES) {
  const { metafile } = await build({
    entryPoints: [`src/${module}.ts`],
    outfile: `dist/${module}.js`,
    bundle: true,
    platform: "node",
    format: "esm",
    // Types made by one copy of graphql are refused by another. graphql-sock serves an option that is never set.
    external: ["graphql", "graphql-sock"],
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
    metafile: true,
  });
  const inputs = Object.keys(metafile.inputs);
  const folders = new Set(inputs.flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  writeFileSync(`dist/${module}.licences.txt`, [...folders].sort().map(notice).join("\n\n---\n\n"));
}
