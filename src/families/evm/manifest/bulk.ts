// `network.hypersync` and `network.portal`, each as one value or as `{ url, token }`.

import { z } from "zod";
import { addSecret, addUrlSecrets } from "../../../common/secrets.js";
import { check } from "../../../project/checking/check.js";
import { normalChainId, section, text } from "../../../project/checking/values.js";
import { isTable, type Manifest, refuseAt, valueAt } from "../../../project/reading/data.js";
import type { BulkSettings, EvmNetwork } from "./types.js";

const PUBLIC_PORTAL = "https://portal.sqd.dev/datasets/";
const OFF = /^(false|no|off)$/i;
const ON = /^(true|yes|on)$/i;
const ADVICE = {
  hypersync: `Give your API token, as in hypersync: \${ENVIO_API_TOKEN}`,
  portal: "Give the name of the chain's dataset, as in portal: ethereum-mainnet",
};

const inFull = section({ url: text.optional(), token: text.optional() }, { closed: true });
const setting = z.union([inFull, text]).optional();

export const networkKeys = {
  hypersync: setting.describe("Reads final blocks from HyperSync: an API token, a URL, or both as url and token."),
  portal: setting.describe("Reads final blocks from SQD's Portal: a dataset's name or URL, or url and token."),
};

export async function readNetwork(_: object, manifest: Manifest): Promise<EvmNetwork | undefined> {
  const chainId = normalChainId(String(valueAt(manifest.data, "network", "chainId")).trim());
  const bulk = (["hypersync", "portal"] as const).flatMap((service) => readService(service, chainId, manifest) ?? []);
  return bulk.length > 0 ? { bulk } : undefined;
}

function readService(service: BulkSettings["service"], chainId: string, manifest: Manifest): BulkSettings | undefined {
  const path = ["network", service];
  const written = valueAt(manifest.data, ...path);
  const single = isTable(written) ? undefined : String(written ?? "").trim();
  if (single === "" || OFF.test(single ?? "")) return undefined;
  const isToken = service === "hypersync" && !single?.includes("://");
  const given = single === undefined ? check(inFull, manifest, path) : isToken ? { token: single } : { url: single };
  const { token } = given;
  const place = given.url ?? (service === "hypersync" && token ? `https://${chainId}.hypersync.xyz` : undefined);
  if (!place || ON.test(single ?? "")) refuseAt(manifest, path, ADVICE[service]);
  addSecret(token);
  const url = service === "portal" && /^[\w-]+$/.test(place) ? PUBLIC_PORTAL + place.toLowerCase() : place;
  if (!/^https?:\/\/\S+$/i.test(url) || !URL.canParse(url))
    refuseAt(manifest, path, "Expected a URL that starts with http:// or https://, with no spaces.");
  if (token && !/^[!-~]+$/.test(token))
    refuseAt(manifest, path, "The token has a space or another character that no token has. Copy it again.");
  // A dataset's name is no key, though it is as long as one.
  addUrlSecrets(url.replace(/\/datasets\/[\w-]+/, ""));
  return { service, url, ...(token && { token }) };
}
