import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { addSecret, isSecretName, secretsIn } from "../../common/secrets.js";
import { readText } from "../text-file.js";

/** The variables of a `.env` file, or none if there is no such file. */
async function readEnvFile(file: string): Promise<Record<string, string>> {
  // Python's tools often keep a folder by this name.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return {};
  const { parse } = await import("dotenv");
  return parse(readText(file, "environment file"));
}

/** The variables of the `.env` in `root` and of `envFiles`, where a later file wins. Secrets among them are masked from now on. */
export async function readFileEnv(root: string, envFiles: string[]): Promise<Record<string, string>> {
  const fileEnv = await readEnvFile(join(root, ".env"));
  for (const file of envFiles) {
    if (!existsSync(file)) throw new ChainloomError("bad-file", `The file ${file} does not exist. Check the path.`);
    Object.assign(fileEnv, await readEnvFile(file));
  }
  for (const [name, value] of Object.entries(fileEnv)) {
    // Masking a host, a file or a word such as "EthereumMainnet" would only make messages useless.
    const isPlain = /^(DB_(HOST|USER|DATABASE)|PGSSL)/.test(name) || (!isSecretName(name) && !/\d|:\/\//.test(value));
    if (!isPlain) secretsIn(value, name).forEach(addSecret);
  }
  return fileEnv;
}
