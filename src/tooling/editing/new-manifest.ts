// What `init` and `multi-chain:add` write for a chain.

import { join } from "node:path";
import { Document, isScalar, visit } from "yaml";
import type { KnownChain } from "../../chain/tooling.js";
import { ChainloomError } from "../../common/errors.js";
import { addUrlSecrets } from "../../common/secrets.js";
import { familyEntry } from "../../families/index.js";
import { GAP } from "../../project/checking/check.js";
import { isEndpointUrl } from "../../project/checking/endpoints.js";
import type { ManifestTable, Path } from "../../project/reading/data.js";
import { mayHoldKey } from "../config/conceal.js";
import type { Changes } from "./changes.js";
import { toYaml } from "./yaml-text.js";

export function endpointFlag(written: string): string {
  const url = written.trim();
  addUrlSecrets(url);
  if (isEndpointUrl(url) && !url.includes("'")) return url;
  throw new ChainloomError("bad-setting", "An endpoint is a URL that starts with http://, https://, ws:// or wss://.");
}

export function endpointVariable(label: string): string {
  return `${label.toUpperCase().replace(/\W/g, "_").replace(/^\d/, "CHAIN_$&")}_RPC_URL`;
}

/** The manifest's `endpoint`. A URL that may hold a key goes into `.env`, since manifests get committed. */
export function endpointSetting(
  chain: Omit<KnownChain, "chainId">,
  given: string | undefined,
  root: string,
  changes: Changes,
): string {
  const name = endpointVariable(chain.label);
  const url = given === undefined ? chain.publicEndpoint : endpointFlag(given);
  if (url === undefined) return `\${${name}}`;
  if (given === undefined || !(mayHoldKey(url) || /[${}]/.test(url))) return `\${${name}:-${url}}`;
  changes.append(join(root, ".env"), `${name}='${url}'\n`);
  const ignoreFile = join(root, ".gitignore");
  if (!/^[/*]*\.env\*?\s*$/m.test(changes.read(ignoreFile))) changes.append(ignoreFile, ".env\n");
  return `\${${name}}`;
}

const QUERY_RUNNER = { name: "@subql/query", version: "*" };

export function runnerOf(family: string): ManifestTable {
  return { node: { name: familyEntry(family).runner, version: ">=3.0.0" }, query: QUERY_RUNNER };
}

export function multiChainYaml(members: string[]): string {
  return toYaml({ specVersion: "1.0.0", query: QUERY_RUNNER, projects: members });
}

const GAP_NOTES: Record<string, string> = {
  chainId: "the chain's id, such as 8453",
  address: "the contract's address on this chain",
};

/** YAML in which each gap says what belongs there. `notes` are further comments, each beside the value at its path. */
export function manifestYaml(data: ManifestTable, notes: [path: Path, note: string][]): string {
  const document = new Document(data, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node, ancestors) {
      if (node.value !== GAP) return;
      const { key } = ancestors.at(-1) as { key?: unknown };
      node.comment = ` Fill in ${GAP_NOTES[String(key)] ?? "the value for this chain"}.`;
    },
  });
  for (const [path, note] of notes) {
    const node = document.getIn(path, true);
    if (isScalar(node)) node.comment = ` ${note}`;
  }
  return document.toString({ lineWidth: 0 });
}
