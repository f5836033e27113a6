// The last check before publishing: what is on IPFS cannot be taken back.

import { ChainloomError } from "../../common/errors.js";
import { secretsIn } from "../../common/secrets.js";
import type { Project } from "../../project/manifest.js";
import { BULK_KEYS, isBulkToken, type ManifestTable, mapText, valueAt } from "../../project/reading/data.js";
import type { ProjectFiles } from "../../project/reading/files.js";
import { privateVariables } from "../config/conceal.js";
import { pick } from "../config/sources.js";

/** The bulk sources' secrets that stand in the manifest itself. Those in variables are checked apart. */
function bulkSecrets(data: ManifestTable): string[] {
  const secrets: string[] = [];
  mapText(pick(valueAt(data, "network"), ...BULK_KEYS), (text, path, isKey) => {
    const mayHoldOne = !isKey && !text.includes("${") && (text.includes("://") || isBulkToken(text, path));
    if (mayHoldOne) secrets.push(...secretsIn(text));
    return text;
  });
  return secrets;
}

/** Returns a check that refuses a text with a secret of the project's in it. */
export function leakCheck(files: ProjectFiles, { chains, env }: Project): (text: string, name: string) => void {
  const sources: [what: string, secrets: string[]][] = [
    ...privateVariables(files, env).map(([name, value]): [string, string[]] => [
      `the value of ${name}`,
      secretsIn(value, name),
    ]),
    ...chains.flatMap(({ chainId, endpoints }) =>
      endpoints.map(({ url, headers = {} }): [string, string[]] => [
        `the key of an endpoint of chain ${chainId}`,
        [url, ...Object.values(headers)].flatMap((value) => secretsIn(value)),
      ]),
    ),
    ...files.chains.map(({ data }): [string, string[]] => ["the token of a bulk source", bulkSecrets(data)]),
  ];
  return (text, name) => {
    const leak = sources.find(([, secrets]) => secrets.some((secret) => text.includes(secret)));
    if (!leak) return;
    throw new ChainloomError(
      "secret-in-deployment",
      `${name} holds ${leak[0]}, so nothing was published. Take it out: handlers can read it from process.env when they run.`,
    );
  };
}
