// What `init` and `multi-chain:add` write for a chain.

import { join } from "node:path";
import { Document, isScalar, visit } from "yaml";
import { ChainloomError } from "../../common/errors.js";
import { addUrlSecrets } from "../../common/secrets.js";
import { readAddress } from "../../families/evm/manifest/shape.js";
import { GAP } from "../../project/checking/check.js";
import { isEndpointUrl } from "../../project/checking/endpoints.js";
import type { Path, Table } from "../../project/reading/data.js";
import { mayHoldKey } from "../config/conceal.js";
import type { KnownChain } from "../known-chains.js";
import type { Changes } from "./changes.js";
import { toYaml } from "./yaml-text.js";

export function addressFlag(written: string): string {
  const address = readAddress(written.trim());
  if (address) return address;
  throw new ChainloomError("bad-setting", `"${written}" is not an address. Write 0x and 40 hex digits.`);
}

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

export const RUNNER = {
  node: { name: "@subql/node-ethereum", version: ">=3.0.0" },
  query: { name: "@subql/query", version: "*" },
};

export function multiChainYaml(members: string[]): string {
  return toYaml({ specVersion: "1.0.0", query: RUNNER.query, projects: members });
}

const GAP_NOTES: Record<string, string> = {
  chainId: "the chain's id, such as 8453",
  address: "the contract's address on this chain",
};

/** YAML in which each gap says what belongs there. `notes` are further comments, each beside the value at its path. */
export function manifestYaml(data: Table, notes: [path: Path, note: string][]): string {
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
