// The last check before publishing: what is on IPFS cannot be taken back.

import { ChainloomError } from "../../common/errors.js";
import type { Project } from "../../project/manifest.js";
import type { ProjectFiles } from "../../project/reading/files.js";
import { isSecretName, privateVariables } from "../config/conceal.js";

/** Anything shorter turns up in a bundle by chance. */
const SHORTEST_NAMED_SECRET = 6;
const SHORTEST_KEY = 12;
const LONGEST_WORD = 23;
const COMMON_PASSWORDS = ["postgres", "password", "secret"];

/** Words such as `arbitrum-sepolia` are in any bundle with a list of chains. Keys are longer, or have digits or capitals. */
function looksLikeKey(text: string): boolean {
  if (text.length < SHORTEST_KEY || /^0x[\da-f]{40}$/i.test(text)) return false;
  return text.length > LONGEST_WORD || /\d|[A-Z]/.test(text) || isSecretName(text);
}

function secretsIn(value: string, isNamedSecret: boolean): string[] {
  const urls = value.split(",").flatMap((part) => (part.includes("://") ? (URL.parse(part.trim()) ?? []) : []));
  const named = [...(isNamedSecret ? [value] : []), ...urls.map((url) => url.password)];
  const partsOf = (url: URL): string[] => [url.username, ...url.pathname.split("/"), ...url.searchParams.values()];
  const parts = urls.length > 0 ? urls.flatMap(partsOf) : value.split(" ");
  return [
    ...named.filter((text) => text.length >= SHORTEST_NAMED_SECRET && !COMMON_PASSWORDS.includes(text)),
    ...parts.filter(looksLikeKey),
  ];
}

/** Returns a check that refuses a text with a secret of the project's in it. */
export function leakCheck(files: ProjectFiles, { chains }: Project): (text: string, name: string) => void {
  const sources: [what: string, secrets: string[]][] = [
    ...privateVariables(files, files.fileEnv).map(([name, value]): [string, string[]] => [
      `the value of ${name}`,
      secretsIn(value, isSecretName(name)),
    ]),
    ...chains.flatMap(({ chainId, endpoints }) =>
      endpoints.map(({ url, headers = {} }): [string, string[]] => [
        `the key of an endpoint of chain ${chainId}`,
        [url, ...Object.values(headers)].flatMap((value) => secretsIn(value, false)),
      ]),
    ),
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
