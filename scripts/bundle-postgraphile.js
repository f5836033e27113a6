// PostGraphile depends on a server and a browser IDE that Chainloom never loads, and that would double its install.
// So the package ships the part that it uses, with the licences of what is in it.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const OUTPUT = "dist/query/user-sql/postgraphile";

const { metafile } = await build({
  entryPoints: ["src/query/user-sql/postgraphile.ts"],
  outfile: `${OUTPUT}.js`,
  bundle: true,
  platform: "node",
  format: "esm",
  // Types made by one copy of graphql are refused by another.
  external: ["graphql"],
  banner: { js: 'import { createRequire } from "node:module";\nconst require = createRequire(import.meta.url);' },
  metafile: true,
});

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

const folders = Object.keys(metafile.inputs).flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
writeFileSync(`${OUTPUT}.licences.txt`, [...new Set(folders)].sort().map(notice).join("\n\n---\n\n"));
